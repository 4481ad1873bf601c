//! The settings that the store's statements run under. They are local to each transaction, which also works
//! behind a pooler.

use std::sync::LazyLock;

/// The planner is left nothing but index lookups, so a plan made for an empty table is still right for a large one.
pub const SETTINGS: [(&str, &str); 9] = [
    ("plan_cache_mode", "force_generic_plan"),
    ("jit", "off"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_sort", "off"),
    ("synchronous_commit", "on"),
    // A cancelled wait for a synchronous replica is reported only as a warning.
    ("client_min_messages", "warning"),
    ("lock_timeout", "60s"),
    ("statement_timeout", "60s"),
];

/// The key of a shared advisory lock that marks a write transaction as Tassel's: "tassel" in ASCII. A pooler or a
/// user's statement can change `application_name`, but cannot release this lock.
pub const MARKER_LOCK: i64 = 0x7461_7373_656c;
pub static MARK_TRANSACTION: LazyLock<String> =
    LazyLock::new(|| format!("pg_advisory_xact_lock_shared({MARKER_LOCK})"));

/// The fence must see a takeover that it waited for, whatever the database's default level.
pub static BEGIN_WRITE: LazyLock<String> =
    LazyLock::new(|| format!("begin isolation level read committed; select {}", *MARK_TRANSACTION));
pub static OPEN_WRITE: LazyLock<String> = LazyLock::new(|| with_settings(&BEGIN_WRITE));
/// A standby refuses `read write`.
pub static OPEN_READ: LazyLock<String> =
    LazyLock::new(|| with_settings("begin isolation level repeatable read read write"));

fn with_settings(opening: &str) -> String {
    SETTINGS
        .iter()
        .fold(opening.to_owned(), |sql, (name, value)| format!("{sql}; set local {name} = '{value}'"))
}
