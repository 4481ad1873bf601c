use anyhow::Result;
use serde_json::json;

use crate::connection::Connection;
use crate::table::Table;
use crate::terminal::{self, plain};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let cluster = args.connection.open().await?.cluster().await?;
    if args.connection.json {
        let nodes =
            cluster.nodes.iter().map(|node| json!({"address": node.address, "partitions": node.partitions}));
        let nodes: Vec<_> = nodes.collect();
        return terminal::print_json(
            &json!({"id": cluster.cluster_id, "partitions": cluster.partitions, "nodes": nodes}),
        );
    }
    let mut table = Table::new(["ADDRESS", "PARTITIONS"]);
    for node in &cluster.nodes {
        table.add([plain(&node.address).into(), node.partitions.to_string()])?;
    }
    table.flush()?;
    let owned: u32 = cluster.nodes.iter().map(|node| node.partitions).sum();
    if owned < cluster.partitions {
        terminal::note(format!(
            "{} of {} partitions have no owner",
            cluster.partitions - owned,
            cluster.partitions
        ));
    }
    Ok(())
}
