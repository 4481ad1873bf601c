//! Undoes what a user's statements did to the session's settings.
//!
//! `reset all` returns to the settings that the server connection was opened with. On a direct connection that is
//! exact. A pooler applies `application_name` and its `connect_query` with `set`, so there they are restored by name.

use std::collections::BTreeSet;
use std::sync::Arc;

use tassel_engine::Value;
use tokio_postgres::Error;

use crate::store::Statement;
use crate::store::postgres::connection::Connection;

/// Keeps the settings that were made, the role, and the custom ones in `NAMES`, in a setting of the transaction. With
/// transaction pooling, each transaction may have another server connection.
const SAVE: &str = "
    select set_config('tassel.saved_settings', json_object_agg(name, current_setting(name, true))::text, true)
    from (select name from pg_settings where source = 'session' union select unnest(array['role'NAMES])) kept;";

/// Resets whatever else was set. The role is last, since it may lack the right to set the others.
const RESTORE: &str = "reset session authorization; reset role;
    select set_config(name, value, false)
    from json_each_text(nullif(current_setting('tassel.saved_settings'), '')::json) kept (name, value)
        full join (select name from pg_settings where source = 'session') changed using (name)
    where name not in ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable')
        and current_setting(name, true) is not null
    order by name = 'role'";

/// What a connection's batches must restore.
pub enum SessionKind {
    Direct,
    /// With the names of the custom settings that the database's functions set.
    Pooled(Vec<String>),
}

/// The scripts to run at the start of a transaction, and after a batch.
pub struct SessionReset {
    pub save: String,
    pub restore: &'static str,
}

impl SessionKind {
    /// Finds it once for each connection, outside a transaction.
    pub async fn detect(connection: &mut Connection) -> Result<Arc<Self>, Error> {
        if let Some(kind) = &connection.session_kind {
            return Ok(kind.clone());
        }
        let sql = r"select array(
                select distinct (regexp_matches(concat(prosrc, ' ', pg_get_function_sqlbody(oid)),
                    '(?:set_config\s*\(\s*''|\mset\s+(?:session\s+)?)(\w+(?:\.\w+)+)', 'gi'))[1]
                from pg_proc where oid >= 16384)
            where exists (select from pg_settings where source = 'session')";
        let names =
            connection.client.query_typed(sql, &[]).await?.pop().map(|row| row.try_get(0)).transpose()?;
        Ok(connection.session_kind.insert(Arc::new(names.map_or(Self::Direct, Self::Pooled))).clone())
    }

    pub fn plan_reset(&self, statements: &[Statement]) -> SessionReset {
        let Self::Pooled(names) = self else {
            return SessionReset {
                save: String::new(),
                restore: "reset session authorization; reset role; reset all",
            };
        };
        // No name holds a quote or a backslash.
        let names = names.iter().cloned().chain(find_custom_setting_names(statements));
        SessionReset {
            save: SAVE.replace("NAMES", &String::from_iter(names.map(|name| format!(", '{name}'")))),
            restore: RESTORE,
        }
    }
}

/// PostgreSQL cannot list custom settings such as `app.tenant`. So each dotted name in the text or the parameters of
/// a statement that calls `set_config` is taken for one.
fn find_custom_setting_names(statements: &[Statement]) -> Vec<String> {
    const MAX_NAME_BYTES: usize = 256;
    let mut names = BTreeSet::new();
    for statement in statements.iter().filter(|it| it.sql.to_ascii_lowercase().contains("set_config")) {
        let params =
            statement.params.iter().filter_map(Value::as_str).filter(|text| text.len() <= MAX_NAME_BYTES);
        let is_separator = |character: char| !(character.is_alphanumeric() || "_.$".contains(character));
        let words = params.chain([&*statement.sql]).flat_map(|text| text.split(is_separator));
        names.extend(words.filter(|word| word.contains('.')).map(str::to_owned));
    }
    Vec::from_iter(names)
}
