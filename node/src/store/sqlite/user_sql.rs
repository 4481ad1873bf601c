//! Runs users' SQL, away from our tables and for a limited time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit::SQLITE_LIMIT_LENGTH;
use rusqlite::types::{Value as Stored, ValueRef};
use rusqlite::{Connection, ErrorCode};
use tassel_engine::{Value, limits};

use crate::store::sql::{check_parameters, check_rows};
use crate::store::{Statement, StoreError, StoreResult};

/// How long the statements of one commit may run. Every other commit waits meanwhile.
const TIME_LIMIT: Duration = Duration::from_millis(500);
/// About as much work, in ticks.
const WORK_LIMIT: u32 = 100_000;
const INSTRUCTIONS_PER_TICK: i32 = 200;
/// One instruction cannot be interrupted, so the values that it may build are bounded.
const VALUE_BYTES: i32 = 4 * limits::PAYLOAD_BYTES as i32;

/// How statements are limited.
#[derive(Clone, Copy)]
pub enum Limit {
    Time,
    /// The same on every run.
    Work,
}

#[derive(Clone, Copy, PartialEq)]
enum Rights {
    Rows,
    Schema,
}

/// Watches the connection while a user's SQL runs. It stays installed, since changing the authorizer would
/// make SQLite prepare every statement again.
pub struct Guard {
    limit: Limit,
    session: Mutex<Option<Session>>,
}

struct Session {
    rights: Rights,
    deadline: Option<Instant>,
    ticks: u32,
}

impl Guard {
    pub fn install(connection: &mut Connection, limit: Limit) -> rusqlite::Result<Arc<Self>> {
        let guard = Arc::new(Self { limit, session: Mutex::new(None) });
        let (authorizer, timer) = (guard.clone(), guard.clone());
        connection.authorizer(Some(move |context: AuthContext| match &*authorizer.session.lock() {
            Some(session) if !allows(session.rights, context.action) => Authorization::Deny,
            _ => Authorization::Allow,
        }))?;
        connection.progress_handler(INSTRUCTIONS_PER_TICK, Some(move || timer.is_spent()))?;
        Ok(guard)
    }

    fn is_spent(&self) -> bool {
        self.session.lock().as_mut().is_some_and(|session| {
            session.ticks += 1;
            session.deadline.map_or(session.ticks > WORK_LIMIT, |deadline| Instant::now() > deadline)
        })
    }
}

/// SQLite also asks about what a statement's triggers and views do.
fn allows(rights: Rights, action: AuthAction) -> bool {
    use AuthAction::*;
    let theirs = |name: &str| !name.get(..7).is_some_and(|prefix| prefix.eq_ignore_ascii_case("tassel_"));
    let may_define = |name: &str| rights == Rights::Schema && theirs(name);
    match action {
        Select | Recursive | Function { .. } => true,
        // Full-text tables ask for it.
        Pragma { pragma_name, .. } => pragma_name == "data_version",
        Read { table_name, .. } => theirs(table_name),
        Insert { table_name } | Update { table_name, .. } | Delete { table_name } => {
            theirs(table_name) && (rights == Rights::Schema || table_name != "sqlite_sequence")
        }
        CreateIndex { index_name: name, table_name }
        | DropIndex { index_name: name, table_name }
        | CreateTrigger { trigger_name: name, table_name }
        | DropTrigger { trigger_name: name, table_name } => may_define(name) && theirs(table_name),
        CreateTable { table_name: name }
        | DropTable { table_name: name }
        | AlterTable { table_name: name, .. }
        | CreateVtable { table_name: name, .. }
        | DropVtable { table_name: name, .. }
        | Analyze { table_name: name }
        | CreateView { view_name: name }
        | DropView { view_name: name }
        | Reindex { index_name: name } => may_define(name),
        _ => false,
    }
}

pub struct UserSql<'a> {
    pub connection: &'a Connection,
    pub guard: &'a Guard,
}

impl UserSql<'_> {
    pub fn statements(&self, statements: &[Statement]) -> StoreResult<()> {
        self.guarded(Rights::Rows, || {
            statements.iter().try_for_each(|statement| {
                // Short statements may each end before their first tick.
                if self.guard.is_spent() {
                    return Err(too_slow());
                }
                self.statement(statement)
            })
        })
    }

    pub fn script(&self, sql: &str) -> Result<(), String> {
        let script = || self.connection.execute_batch(sql).map_err(batch_result);
        self.guarded(Rights::Schema, script).map_err(|error| error.to_string())
    }

    pub fn query(&self, sql: &str) -> Result<Vec<Vec<Value>>, String> {
        let query = || {
            let mut statement = self.connection.prepare(sql)?;
            let columns = statement.column_count();
            statement
                .query_map([], |row| (0..columns).map(|at| row.get_ref(at).map(read)).collect())?
                .collect()
        };
        self.guarded(Rights::Rows, || rusqlite::Result::map_err(query(), batch_result))
            .map_err(|error| error.to_string())
    }

    fn guarded<T>(&self, rights: Rights, run: impl FnOnce() -> StoreResult<T>) -> StoreResult<T> {
        let deadline = matches!(self.guard.limit, Limit::Time).then(|| Instant::now() + TIME_LIMIT);
        let length = self.connection.set_limit(SQLITE_LIMIT_LENGTH, VALUE_BYTES)?;
        *self.guard.session.lock() = Some(Session { rights, deadline, ticks: 0 });
        let outcome = run();
        *self.guard.session.lock() = None;
        self.connection.set_limit(SQLITE_LIMIT_LENGTH, length)?;
        outcome
    }

    fn statement(&self, statement: &Statement) -> StoreResult<()> {
        // The comment keeps a copy of one of our own statements from finding it cached, and so authorized.
        let mut prepared =
            self.connection.prepare_cached(&format!("/**/{}", statement.sql)).map_err(batch_result)?;
        let numbers = (1..=prepared.parameter_count())
            .map(|index| prepared.parameter_name(index)?.strip_prefix('$')?.parse().ok().filter(|n| *n > 0))
            .collect::<Option<Vec<usize>>>()
            .ok_or_else(|| StoreError::Rejected("parameters are written $1, $2 and so on".into()))?;
        check_parameters(statement, numbers.iter().copied().max().unwrap_or(0))?;
        let params = numbers.iter().map(|number| stored(&statement.params[number - 1]));
        let reads_only = prepared.readonly();
        let mut rows = prepared.query(rusqlite::params_from_iter(params)).map_err(batch_result)?;
        let mut returned = 0;
        while rows.next().map_err(batch_result)?.is_some() {
            returned += 1;
        }
        check_rows(statement, if reads_only { returned } else { self.connection.changes() })
    }
}

/// Tells the statement's faults from the disk's.
fn batch_result(error: rusqlite::Error) -> StoreError {
    use ErrorCode::*;
    match error.sqlite_error_code() {
        Some(OperationInterrupted) => too_slow(),
        Some(AuthorizationForStatementDenied) => StoreError::Rejected(format!(
            "{error}: tables named tassel_…, pragmas, attached files and transaction control are out of reach"
        )),
        Some(
            DiskFull | SystemIoFailure | DatabaseCorrupt | DatabaseBusy | CannotOpen | OutOfMemory | ReadOnly,
        ) => error.into(),
        _ => StoreError::Rejected(match error {
            rusqlite::Error::SqlInputError { msg, .. } => msg,
            other => other.to_string(),
        }),
    }
}

fn too_slow() -> StoreError {
    StoreError::Rejected(format!("the statements were interrupted at their time limit of {TIME_LIMIT:?}"))
}

fn stored(value: &Value) -> Stored {
    match value {
        Value::Null => Stored::Null,
        Value::Bool(flag) => Stored::Integer((*flag).into()),
        Value::Int(number) => Stored::Integer(*number),
        Value::Float(number) => Stored::Real(*number),
        // A column of a numeric type converts it, and a text column keeps every digit.
        Value::Decimal(decimal) => Stored::Text(decimal.as_str().to_owned()),
        other => Stored::Text(other.outgoing().to_text()),
    }
}

fn read(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        ValueRef::Real(number) => Value::Float(number),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).as_ref().into(),
    }
}
