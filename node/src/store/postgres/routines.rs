//! A commit as one statement, which costs the server far less than a pipeline of several.
//!
//! A statement is planned before it can change a setting. So each kind of write is a function, which is planned
//! when it is called. A function's name is a hash of its text, so nodes of different versions each call their own.

use std::fmt::Write as _;
use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_64;

use super::requests::{Request, column_param, fence_params};
use super::settings::{MARK_TRANSACTION, SETTINGS};
use crate::store::sql::writes::{Column, Verb, Write, every_write};
use crate::store::{Commit, Fence};

struct Routine {
    name: String,
    definition: String,
}

/// One for each of `every_write`.
static ROUTINES: LazyLock<Vec<Routine>> =
    LazyLock::new(|| every_write(&Commit::default()).iter().map(routine).collect());

/// The start of every commit. A select list runs from left to right.
static FENCED: LazyLock<String> = LazyLock::new(|| {
    let settings = SETTINGS.map(|(name, value)| format!("set_config('{name}', '{value}', true)"));
    format!("select {} is null, {}, tassel.fence($1, $2)", settings.join(" || "), *MARK_TRANSACTION)
});

/// `writes` are all of `every_write`.
pub fn commit<'a>(fence: &'a Fence, writes: &'a [Write<'a>]) -> Request<'a> {
    let (mut sql, mut params) = (FENCED.clone(), fence_params(fence));
    let mut bytes = 0;
    for (write, routine) in writes.iter().zip(&*ROUTINES).filter(|(write, _)| write.rows > 0) {
        _ = write!(sql, ", tassel.{}(", routine.name);
        for (_, column) in &write.columns {
            params.push(column_param(column));
            _ = write!(sql, "${},", params.len());
            if let Column::Bytes(values) = column {
                bytes += values.iter().map(|value| value.len()).sum::<usize>();
            }
        }
        sql.replace_range(sql.len() - 1.., ")");
    }
    Request::new(sql, params).weighing(bytes)
}

/// A statement that creates those that the schema lacks.
pub fn installation() -> String {
    let create = |Routine { name, definition }: &Routine| {
        format!(
            "if not exists (select from pg_proc where proname = '{name}' and pronamespace = 'tassel'::regnamespace)
             then create function tassel.{name}{definition}; end if;"
        )
    };
    format!("do $install$ begin {} end $install$", String::from_iter(ROUTINES.iter().map(create)))
}

fn routine(write: &Write) -> Routine {
    let types = Vec::from_iter(write.columns.iter().map(|(_, column)| column_param(column).0.to_string()));
    let check = write.conflict.map_or_else(String::new, |conflict| {
        format!(
            "get diagnostics changed = row_count;
             if changed <> cardinality($1) then raise '{conflict}' using errcode = 'TS002'; end if;"
        )
    });
    // A quiet node writes one row at a time, which needs no join. `unnest` in a select list streams its rows, where
    // in a `from` clause it would first copy them all.
    let (one, many) =
        (statement(write, |at| format!("${at}[1]")), statement(write, |at| format!("unnest(${at})")));
    let definition = format!(
        "({}) returns void language plpgsql as $$ declare changed bigint; begin
             if cardinality($1) = 1 then {one}; else {many}; end if; {check}
         end $$",
        types.join(", "),
    );
    Routine { name: format!("write_{}_{:016x}", write.table, xxh3_64(definition.as_bytes())), definition }
}

/// One statement for all the rows. Each column is an array parameter, which `values` reads by its number.
fn statement(write: &Write, values: fn(usize) -> String) -> String {
    let (table, names) = (write.table, write.names());
    let arrays: Vec<_> =
        names.iter().zip(1..).map(|(name, at)| format!("{} as {name}", values(at))).collect();
    let given = format!("select {}", arrays.join(", "));
    // With a plain `=`, a planner that believes the table empty would walk all of it for each commit.
    let matching = |keys: &[&str]| {
        Vec::from_iter(keys.iter().map(|key| format!("stored.{key} = any(array[given.{key}])"))).join(" and ")
    };
    match write.verb {
        Verb::Insert { on_conflict } => {
            format!("insert into tassel.{table} ({}) {given} {on_conflict}", names.join(", "))
        }
        Verb::Delete => {
            format!("delete from tassel.{table} stored using ({given}) given where {}", matching(&names))
        }
        Verb::Update { .. } => {
            let set: Vec<_> = names[1..].iter().map(|name| format!("{name} = given.{name}")).collect();
            let (set, key) = (set.join(", "), matching(&names[..1]));
            format!("update tassel.{table} stored set {set} from ({given}) given where {key}")
        }
    }
}
