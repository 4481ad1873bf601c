//! A program that embeds a node, extends its language in four ways, and runs a workflow for each.
//!
//! ```sh
//! cargo run --example extending
//! ```

pub mod for_each;
pub mod mailbox;
pub mod pair;
pub mod tally;

use std::sync::Arc;

use anyhow::{Error, Result};
use futures_util::TryStreamExt;
use tassel_client::Client;
use tassel_node::Node;
use tassel_node::store::Sqlite;
use tokio::net::TcpListener;

#[tokio::main]
pub async fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let store = Sqlite::open(directory.path())?;
    store.execute_script(tally::SCHEMA).map_err(Error::msg)?;

    let (post_office, tally) = (Arc::<mailbox::PostOffice>::default(), Arc::<tally::Tally>::default());
    let node = Node::builder(Arc::new(store));
    let node = for_each::register(node);
    let node = pair::register(node);
    let node = mailbox::register(node, post_office.clone());
    let node = tally::register(node, tally.clone());
    let node = node.start().await?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(node.serve(listener));
    let client = Client::connect(address.to_string()).await?;

    run(&client, for_each::WORKFLOW).await?;
    run(&client, pair::WORKFLOW).await?;

    post_office.post("pen-friend", "the letter");
    post_office.post("pen-friend", "the postscript");
    run(&client, mailbox::WORKFLOW).await?;
    println!("  Still listening: {}", post_office.listeners());

    run(&client, tally::WORKFLOW).await?;
    for (changes, outcome) in tally.batches.lock().unwrap().iter() {
        println!("  {changes:?}: {outcome:?}");
    }
    node.shutdown().await;
    Ok(())
}

/// Runs one instance, whose id is its workflow's name, and prints its log.
async fn run(client: &Client, definition: &str) -> Result<()> {
    let name = client.deploy(definition).await?.workflow.unwrap_or_default().name;
    client.start(&name, &()).id(&name).result::<()>().await?;
    println!("{name}");
    let mut history = client.instance(name).history();
    while let Some(entry) = history.try_next().await? {
        if entry.kind == "log" {
            println!("  {}", serde_json::from_str::<String>(&entry.data_json)?);
        }
    }
    Ok(())
}
