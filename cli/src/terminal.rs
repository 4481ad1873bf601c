//! Writing to stdout and stderr. Users' text goes through [`plain`] on its way here.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use console::style;
use serde::Serialize;

/// Stdout was closed, as `head` does. The command stops quietly.
#[derive(Debug)]
pub struct ReaderGone;

impl Display for ReaderGone {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("standard output was closed")
    }
}

impl std::error::Error for ReaderGone {}

/// The command has failed, and has already said why.
#[derive(Debug)]
pub struct Reported;

impl Display for Reported {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("see above")
    }
}

/// Prints a line of results.
pub fn print(line: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(ReaderGone.into()),
        result => result.context("cannot write to standard output"),
    }
}

/// Prints one line of JSON.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(plain(&serde_json::to_string(value)?))
}

/// Prints a line that is no result. With stderr closed there is nobody left to tell.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Asks for a line of input.
pub fn prompt(question: &str) {
    let _ = write!(io::stderr(), "{}", style(question).for_stderr().bold());
}

/// Reports an error of one or several lines, which may hold users' text.
pub fn error(message: &str) {
    // A definition's errors come with this label.
    let message = message.strip_prefix("error: ").unwrap_or(message);
    note(format_args!("{} {}", style("error:").for_stderr().red().bold(), plain_lines(message)));
}

/// Shows the warnings of the client, or of an embedded node.
pub fn show_warnings() {
    let format = tracing_subscriber::fmt()
        .without_time()
        .with_target(false)
        .with_ansi(console::colors_enabled_stderr());
    format.with_max_level(tracing::Level::WARN).with_writer(io::stderr).init();
}

/// Spells out what a terminal would act on. The escapes are JSON's, so compact JSON keeps its meaning.
pub fn plain(text: &str) -> Cow<'_, str> {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return text.into();
    }
    let mut spelt = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => spelt.push_str("\\n"),
            '\t' => spelt.push_str("\\t"),
            c if is_active(c) => spelt.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => spelt.push(c),
        }
    }
    spelt.into()
}

/// Like [`plain`], but keeps line breaks.
pub fn plain_lines(text: &str) -> String {
    text.lines().map(plain).collect::<Vec<_>>().join("\n")
}

/// Like [`plain`], but at most one screen line long.
pub fn brief(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}…", plain(&text[..end])),
        None => plain(text).into_owned(),
    }
}

/// Quotes a word for a command line that people will copy.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_.:/@".contains(c)) {
        return word.to_owned();
    }
    format!("'{}'", plain(word).replace('\'', r"'\''"))
}

/// Reads a line that someone types. `None` is the end of the input.
pub async fn read_line() -> Option<String> {
    tokio::task::spawn_blocking(|| io::stdin().lines().next()?.ok()).await.ok().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelt_out() {
        assert_eq!(plain("a\x1b[2J\u{9b}\r\n\u{202e}é"), r"a\u001b[2J\u009b\u000d\n\u202eé");
        assert_eq!(plain_lines("a\x07\r\nb\n"), "a\\u0007\nb");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let text: String = ('\0'..'\u{2100}').collect();
        let json = serde_json::to_string(&text).unwrap();
        assert_eq!(serde_json::from_str::<String>(&plain(&json)).unwrap(), text);
    }

    #[test]
    fn words_are_quoted_for_a_shell() {
        assert_eq!(shell_word("order-1"), "order-1");
        assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
    }
}
