//! `check` and `schema`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use tassel_engine::source::Source;
use tassel_engine::{Program, Registry};

use super::deploy::Definition;
use crate::terminal::{self, plain};

#[derive(clap::Args)]
pub struct Args {
    /// Definitions, in YAML or JSON
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let (mut failed, mut printed) = (0, Ok(()));
    for path in &args.files {
        match compile(path) {
            Ok(_) => printed = terminal::print(plain(&format!("{}: ok", path.display()))),
            Err(error) => {
                terminal::error(&format!("{error:#}"));
                failed += 1;
            }
        }
    }
    ensure!(failed == 0, "{failed} of {} files did not pass the check", args.files.len());
    printed
}

pub fn compile(path: &Path) -> Result<Program> {
    let Definition { file_name, text } = Definition::read(path)?;
    Program::compile(&Source::new(&file_name, &text), &Registry::default())
        .map_err(|errors| anyhow!("{errors}"))
}

pub fn schema() -> Result<()> {
    terminal::print(tassel_engine::json_schema())
}
