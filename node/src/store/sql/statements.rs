//! The rules for users' statements that hold in both databases.

use crate::store::{Statement, StoreError, StoreResult};

const VERBS: [&str; 7] = ["insert", "update", "delete", "merge", "with", "select", "call"];

/// Refuses all that could end or alter the transaction. The databases refuse a second statement.
pub fn check_verb(statement: &Statement) -> StoreResult<()> {
    if statement.sql.contains('\0') {
        return Err(StoreError::Rejected("a statement cannot contain NUL".into()));
    }
    if first_word(&statement.sql).is_some_and(|word| VERBS.iter().any(|verb| word.eq_ignore_ascii_case(verb)))
    {
        return Ok(());
    }
    Err(StoreError::Rejected(format!("a statement must start with one of: {}", VERBS.join(", "))))
}

/// Gives up at leading comments that the two databases would end at different places.
fn first_word(mut sql: &str) -> Option<&str> {
    loop {
        sql = sql.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == '(');
        if let Some(rest) = sql.strip_prefix("--") {
            let (comment, rest) = rest.split_once('\n')?;
            sql = (!comment.trim_end().contains('\r')).then_some(rest)?;
        } else if let Some(rest) = sql.strip_prefix("/*") {
            let end = rest.find("*/")?;
            sql = (!rest[..=end].contains("/*")).then_some(&rest[end + 2..])?;
        } else {
            return sql.split(|c: char| !c.is_ascii_alphabetic()).next();
        }
    }
}

pub fn check_parameters(statement: &Statement, expected: usize) -> StoreResult<()> {
    match statement.params.len() {
        given if given == expected => Ok(()),
        given => {
            Err(StoreError::Rejected(format!("the statement takes {expected} parameters, but has {given}")))
        }
    }
}

pub fn check_rows(statement: &Statement, affected: u64) -> StoreResult<()> {
    match statement.rows {
        Some(rows) if rows != affected => {
            Err(StoreError::Rejected(format!("the statement affected {affected} rows, not {rows}")))
        }
        _ => Ok(()),
    }
}
