use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use tassel_client::Client;
use tassel_client::api::{DeployAllRequest, DeployRequest, Workflow};

use crate::arguments::read_definition;
use crate::connection::Connection;
use crate::terminal::{self, plain};

#[derive(clap::Args)]
pub struct Args {
    /// Definitions, in YAML or JSON. All are deployed, or none. Unchanged text makes no new version
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Check them on the node and show the versions that they would get, but store nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let definitions = args.files.iter().map(|path| Definition::read(path)).collect::<Result<Vec<_>>>()?;
    let client = args.connection.open().await?;
    for (Workflow { name, version, .. }, created) in deploy_all(&client, definitions, args.dry_run).await? {
        terminal::print(plain(&match (args.connection.json, created, args.dry_run) {
            (true, ..) => json!({"name": name, "version": version, "created": created}).to_string(),
            (false, true, false) => format!("{name}: version {version}"),
            (false, true, true) => format!("{name}: version {version} (dry run)"),
            (false, false, _) => format!("{name}: version {version} (unchanged)"),
        }))?;
    }
    Ok(())
}

/// Returns each definition's version, and whether it is new.
pub async fn deploy_all(
    client: &Client,
    definitions: Vec<Definition>,
    dry_run: bool,
) -> Result<Vec<(Workflow, bool)>> {
    let requests =
        definitions.into_iter().map(|it| DeployRequest { definition: it.text, file_name: it.file_name });
    let results = client.call(DeployAllRequest { definitions: requests.collect(), dry_run }).await?.results;
    Ok(results.into_iter().map(|result| (result.workflow.unwrap_or_default(), result.created)).collect())
}

/// A definition's file, read but not checked: only the node knows its custom activities.
pub struct Definition {
    pub file_name: String,
    pub text: String,
}

impl Definition {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { file_name: path.display().to_string(), text: read_definition(path)? })
    }
}
