//! The few phrases that differ between the two databases.

#[derive(Debug, Clone, Copy)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    /// Follows a value, and tests that it is in a list parameter.
    pub fn among(self, list: &str) -> String {
        match self {
            Self::Sqlite => format!("in (select value from json_each({list}))"),
            Self::Postgres => format!("= any({list})"),
        }
    }

    /// A list parameter as a table, whose column is `item.value`.
    pub fn items(self, list: &str) -> String {
        match self {
            Self::Sqlite => format!("json_each({list}) item"),
            Self::Postgres => format!("unnest({list}) item(value)"),
        }
    }

    /// Joins each row so far with the rows of `table` that `clauses` select for it, named `found`.
    pub fn lateral(self, table: &str, clauses: &str) -> String {
        match self {
            Self::Sqlite => {
                format!("cross join {table} found on found.rowid in (select rowid from {table} {clauses})")
            }
            Self::Postgres => format!("cross join lateral (select * from {table} {clauses}) found"),
        }
    }

    /// Deletes the rows that `clauses` select, except any that another transaction holds.
    pub fn delete_some(self, table: &str, clauses: &str) -> String {
        let rows = match self {
            Self::Sqlite => format!("rowid in (select rowid from {table} {clauses})"),
            Self::Postgres => {
                format!("ctid = any(array(select ctid from {table} {clauses} for update skip locked))")
            }
        };
        format!("delete from {table} where {rows} returning 1")
    }
}
