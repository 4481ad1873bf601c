//! `tassel test`: runs scenario files.

use std::path::PathBuf;

use anyhow::{Result, bail};
use console::style;
use tassel_node::scenario;

use crate::terminal::{self, plain, plain_lines, print};

#[derive(clap::Args)]
pub struct Args {
    /// Scenario files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Run only the cases whose names contain this text
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
}

/// Each case brings its own runtime, so they run on a thread that has none.
pub async fn run(args: Args) -> Result<()> {
    tokio::task::spawn_blocking(move || run_files(&args)).await?
}

fn run_files(args: &Args) -> Result<()> {
    let (mut passed, mut failed) = (0, 0);
    for path in &args.files {
        let file = match scenario::File::read(path) {
            Ok(file) => file,
            Err(error) => {
                terminal::error(&error);
                failed += 1;
                continue;
            }
        };
        for case in file.cases().filter(|case| case.name().contains(&args.only)) {
            let Err(problems) = case.run(|node| node) else {
                passed += 1;
                continue;
            };
            failed += 1;
            let place = format!("{}:{}", path.display(), case.line());
            print(format_args!(
                "{} {} ({})",
                style("FAILED").red().bold(),
                plain(case.name()),
                plain(&place)
            ))?;
            for line in plain_lines(&problems.join("\n")).lines() {
                print(format_args!("  {line}"))?;
            }
            print("")?;
        }
    }
    print(format_args!("{passed} passed, {failed} failed"))?;
    match (passed, failed) {
        (0, 0) => bail!("no case's name contains `{}`", args.only),
        (_, 0) => Ok(()),
        _ => bail!(terminal::Reported),
    }
}
