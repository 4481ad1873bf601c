//! Reads just enough SQL to tell that a text is one statement of an allowed kind, and which parameters it has.

use std::collections::BTreeSet;

use crate::value::excerpt;

const VERBS: [&str; 7] = ["insert", "update", "delete", "merge", "with", "select", "call"];

#[derive(Debug, Default)]
pub(super) struct Statement {
    /// Without a final semicolon.
    pub text: String,
    /// It uses `$1` up to this one.
    pub placeholders: usize,
}

enum Token<'a> {
    /// White space or a comment.
    Blank,
    Word(&'a str),
    Placeholder(&'a str),
    Semicolon,
    Other,
}

impl Statement {
    pub fn parse(sql: &str) -> Result<Statement, String> {
        if sql.contains("${") {
            return Err("a statement is literal text, so it may not contain `${}`: write `$1`, and put the value in `params`".into());
        }
        let (mut rest, mut verb, mut end, mut used) = (sql, None, None, BTreeSet::new());
        while !rest.is_empty() {
            let (token, length) = next_token(rest)?;
            match token {
                Token::Blank => {}
                Token::Semicolon => end = end.or(Some(sql.len() - rest.len())),
                _ if end.is_some() => {
                    return Err("write one statement to a step, and join steps with `transaction`".into());
                }
                Token::Word(word) => verb = verb.or(Some(word)),
                Token::Placeholder(digits) => _ = used.insert(digits.parse().unwrap_or(usize::MAX)),
                Token::Other => {}
            }
            rest = &rest[length..];
        }
        let verb = verb.ok_or("the statement is empty")?;
        if !VERBS.iter().any(|allowed| allowed.eq_ignore_ascii_case(verb)) {
            return Err(format!(
                "a statement may not start with `{}`: it is one `{}`",
                excerpt(verb),
                VERBS.join("`, `")
            ));
        }
        if let Some(skipped) = (1..=used.len()).find(|number| !used.contains(number)) {
            return Err(format!(
                "the statement skips `${skipped}`: number its `params` from `$1`, without gaps"
            ));
        }
        Ok(Statement { text: sql[..end.unwrap_or(sql.len())].trim().into(), placeholders: used.len() })
    }
}

/// The token that `sql` starts with, and its length.
fn next_token(sql: &str) -> Result<(Token<'_>, usize), String> {
    let is_outbox_message = |c: char| c.is_alphanumeric() || c == '_' || !c.is_ascii();
    let run_from = |start: usize, fits: &dyn Fn(char) -> bool| {
        sql[start..].find(|c| !fits(c)).map_or(sql.len(), |n| start + n)
    };
    let unclosed = |what: &str| format!("{what} is not closed");
    Ok(match sql.as_bytes() {
        [b';', ..] => (Token::Semicolon, 1),
        [b'-', b'-', ..] => (Token::Blank, run_from(0, &|c| c != '\n' && c != '\r')),
        [b'/', b'*', ..] => (Token::Blank, comment_length(sql).ok_or_else(|| unclosed("a comment"))?),
        [b'\'' | b'"' | b'`', ..] => {
            (Token::Other, quoted_length(sql, false).ok_or_else(|| unclosed("a quote"))?)
        }
        [b'e' | b'E', b'\'', ..] => {
            (Token::Other, 1 + quoted_length(&sql[1..], true).ok_or_else(|| unclosed("a quote"))?)
        }
        [b'$', b'0'..=b'9', ..] => {
            let end = run_from(1, &|c| c.is_ascii_digit());
            (Token::Placeholder(&sql[1..end]), end)
        }
        [b'$', ..] if sql[run_from(1, &is_outbox_message)..].starts_with('$') => {
            let (tag, body) = sql.split_at(run_from(1, &is_outbox_message) + 1);
            (Token::Other, body.find(tag).ok_or_else(|| unclosed("a dollar quote"))? + 2 * tag.len())
        }
        [first, ..] if first.is_ascii_whitespace() => (Token::Blank, 1),
        _ if sql.starts_with(is_outbox_message) => {
            let end = run_from(0, &|c| is_outbox_message(c) || c == '$');
            (Token::Word(&sql[..end]), end)
        }
        _ => (Token::Other, 1),
    })
}

/// A quote ends at the next mark of its kind that is neither doubled nor, where they count, after a backslash.
fn quoted_length(sql: &str, has_backslashes: bool) -> Option<usize> {
    let (bytes, mut at) = (sql.as_bytes(), 1);
    loop {
        at += match &bytes.get(at..)? {
            [b'\\', ..] if has_backslashes => 2,
            [a, b, ..] if *a == bytes[0] && *b == bytes[0] => 2,
            [a, ..] if *a == bytes[0] => return Some(at + 1),
            _ => 1,
        };
    }
}

/// PostgreSQL nests comments.
fn comment_length(sql: &str) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match sql.as_bytes().get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_comments_hide_semicolons_and_parameters() {
        for (sql, placeholders) in [
            ("SELECT 1;", 0),
            ("select 1; -- done", 0),
            ("-- commit; $9\n insert into t values ($2, $1, $2)", 2),
            ("/* a /* b; */ $3; */ update t set a = $1", 1),
            ("select ';$1', 'it''s;', \"a;$2\", `;`", 0),
            (r"select E'\';$1', e'a''\';', '\', $1", 1),
            ("select $$;$1$$, $é$ $$ ; $é$, a$1, $1::text", 1),
            ("(select 'é') union (select $1)", 1),
        ] {
            assert_eq!(Statement::parse(sql).unwrap().placeholders, placeholders, "{sql}");
        }
        assert_eq!(Statement::parse(" call p() ; ;\n").unwrap().text, "call p()");
    }

    #[test]
    fn anything_but_one_allowed_statement_is_refused() {
        for (sql, why) in [
            ("", "empty"),
            ("-- select", "empty"),
            ("commit", "`commit`"),
            ("/* select */ BEGIN", "`BEGIN`"),
            ("savepoint a", "`savepoint`"),
            ("drop table t", "`drop`"),
            ("select 1; commit", "one statement"),
            ("select 1 -- a\r; commit", "one statement"),
            ("select $2", "skips `$1`"),
            ("select $0", "skips `$1`"),
            ("select 'a", "not closed"),
            (r"select E'a\", "not closed"),
            ("select $a$ b", "not closed"),
            ("select /* /* */", "not closed"),
            ("select '${x}'", "`params`"),
        ] {
            assert!(Statement::parse(sql).unwrap_err().contains(why), "{sql}");
        }
    }
}
