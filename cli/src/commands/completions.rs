use anyhow::Result;
use clap::CommandFactory;

use crate::{Cli, terminal};

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "tassel", &mut script);
    terminal::print(String::from_utf8(script)?.trim_end())
}
