//! Creates or upgrades the schema. Several nodes may try at once.

use std::time::Duration;

use tokio_postgres::{Client, Error};
use uuid::Uuid;

use super::connector::open_error;
use super::settings::BEGIN_WRITE;
use super::{DEADLINE, describe, routines};
use crate::store::OpenError;
use crate::store::sql::format::Meta;

const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_tables.sql"),
    include_str!("migrations/0002_published_order_and_room.sql"),
    include_str!("migrations/0003_shorter_history.sql"),
    include_str!("migrations/0004_other_causes.sql"),
];

/// A migration may have to rebuild an index.
const UPGRADE_DEADLINE: Duration = Duration::from_secs(600);

/// Returns the cluster id.
pub async fn migrate(client: &Client) -> Result<String, OpenError> {
    let mut meta = within(DEADLINE, read_meta(client)).await?;
    if meta.upgrade(MIGRATIONS, Uuid::nil())?.is_some() {
        meta = within(UPGRADE_DEADLINE, upgrade(client)).await??;
    }
    within(DEADLINE, begin_alone(client, &format!("{}; commit", routines::installation()))).await?;
    meta.cluster_id()
}

/// These two apply to a statement before it can change them. Under others a lone commit would still be safe,
/// but might fail again and again.
pub async fn has_usual_defaults(client: &Client) -> Result<bool, OpenError> {
    let sql = "select current_setting('default_transaction_isolation') = 'read committed'
        and current_setting('statement_timeout') = '0'";
    within(DEADLINE, async { client.query_typed_one(sql, &[]).await?.try_get(0) }).await
}

async fn upgrade(client: &Client) -> Result<Result<Meta, OpenError>, Error> {
    let encoding: String = client.query_typed_one("show server_encoding", &[]).await?.try_get(0)?;
    if !matches!(&*encoding, "UTF8" | "SQL_ASCII") {
        return Ok(Err(OpenError::Invalid(format!(
            "the database's encoding is {encoding}, but Tassel needs UTF8"
        ))));
    }
    // `create schema if not exists` would need the right to create one even if an administrator already has.
    let create_schema = "do $$ begin
        if not exists (select from pg_namespace where nspname = 'tassel') then create schema tassel; end if;
    end $$";
    begin_alone(client, create_schema).await?;
    // Another node may have done it while this one waited for the lock.
    match read_meta(client).await?.upgrade(MIGRATIONS, Uuid::now_v7()) {
        Ok(script) => client.batch_execute(&format!("{} commit", script.unwrap_or_default())).await?,
        Err(refusal) => return Ok(Err(refusal)),
    }
    read_meta(client).await.map(Ok)
}

/// Begins a transaction with `sql`, once no other node is changing the schema.
async fn begin_alone(client: &Client, sql: &str) -> Result<(), Error> {
    let script = format!(
        "{}; set local synchronous_commit = on; set local statement_timeout = 0; set local lock_timeout = 0;
         select pg_advisory_xact_lock(hashtextextended('tassel migrations', 0)); {sql}",
        *BEGIN_WRITE
    );
    client.batch_execute(&script).await
}

async fn read_meta(client: &Client) -> Result<Meta, Error> {
    let exists = "select from pg_tables where schemaname = 'tassel' and tablename = 'meta'";
    if client.query_typed(exists, &[]).await?.is_empty() {
        return Ok(Meta::default());
    }
    let rows = client.query_typed(Meta::QUERY, &[]).await?;
    rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect::<Result<_, _>>().map(Meta)
}

async fn within<T>(deadline: Duration, work: impl Future<Output = Result<T, Error>>) -> Result<T, OpenError> {
    let failed = |why: String| format!("cannot set up the `tassel` schema: {why}");
    let outcome = tokio::time::timeout(deadline, work).await;
    outcome
        .map_err(|_| OpenError::Unavailable(failed(format!("no answer within {deadline:?}"))))?
        .map_err(|error| open_error(&error, failed(describe(&error))))
}
