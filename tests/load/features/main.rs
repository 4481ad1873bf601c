//! Times each feature of a running node through raw gRPC, the Rust client and the command.
//!
//!     TASSEL_ADDRESS=127.0.0.1:7700 cargo bench -p tassel --bench features [-- FEATURE…]

mod features;
mod interfaces;

use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;
use tassel_client::{Client, Worker};

use features::{FEATURES, Feature, Size};
use interfaces::Interface;

const RUNS: usize = 5;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let address =
        std::env::var("TASSEL_ADDRESS").context("set TASSEL_ADDRESS to a node that you may load")?;
    let wanted = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    let client = Client::connect(&address).await?;
    features::deploy(&client).await?;
    let echo = Worker::new(&client).task("features-echo", |_, input: Value| async move { Ok(input) });
    tokio::spawn(echo.run());
    let interfaces = Interface::all(&address).await?;

    println!("| Feature | Large input | gRPC | Rust client | Command |\n| --- | --- | --- | --- | --- |");
    for (feature, name, large) in FEATURES {
        if !wanted.is_empty() && !wanted.iter().any(|word| name.contains(word)) {
            continue;
        }
        let mut cells = Vec::new();
        for interface in &interfaces {
            let small = median_ms(&client, interface, feature, Size::Small).await.context(name)?;
            let large = median_ms(&client, interface, feature, Size::Large).await.context(name)?;
            cells.push(format!("{small:.1} / {large:.0}"));
        }
        println!("| {name} | {large} | {} |", cells.join(" | "));
    }
    Ok(())
}

async fn median_ms(client: &Client, interface: &Interface, feature: Feature, size: Size) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let trial = feature.prepare(client, size).await?;
        let began = Instant::now();
        let answer = interface.make(&trial.call).await?;
        times.push(began.elapsed().as_secs_f64() * 1e3);
        trial.check(client, answer).await?;
    }
    times.sort_by(f64::total_cmp);
    Ok(times[RUNS / 2])
}
