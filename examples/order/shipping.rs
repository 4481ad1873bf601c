//! Serves the order's shipping task. A pause stands in for the call to the carrier.

use std::time::Duration;

use tassel_client::{Client, Context, Error, Failure, Worker};

async fn ship(context: Context, hold: String) -> Result<String, Failure> {
    println!("shipping {hold}");
    tokio::time::sleep(Duration::from_secs(1)).await;
    Ok(format!("parcel-{}", context.instance_id))
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let client = Client::from_env().await?;
    Worker::new(&client).name("shipping").task("ship", ship).run_until(tokio::signal::ctrl_c()).await
}
