//! YAML 1.2 or JSON text, read into a tree that remembers where each part was written.

mod diagnostics;
mod node;
pub(crate) mod placeholder;
mod scalar;
#[cfg(test)]
mod tests;
mod yaml;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub use diagnostics::{Diagnostic, Diagnostics, did_you_mean, nearest};
pub use node::{Entry, Node, NodeKind};

use crate::limits::DEFINITION_BYTES;

/// Byte offsets into a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Span {
        Span { start: range.start as u32, end: range.end as u32 }
    }
}

/// A named text. Cloning one costs a reference count.
#[derive(Clone)]
pub struct Source(Arc<File>);

struct File {
    name: String,
    text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(file_name: &str, text: &str) -> Source {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let breaks = text.bytes().take(DEFINITION_BYTES).enumerate().filter(|(_, byte)| *byte == b'\n');
        let line_starts = std::iter::once(0).chain(breaks.map(|(offset, _)| offset + 1)).collect();
        Source(Arc::new(File { name: file_name.into(), text: text.into(), line_starts }))
    }

    /// Reads the one document in the text. An empty text is null.
    pub fn parse(&self) -> Result<Node, Diagnostics> {
        yaml::parse(self)
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The text without its byte order mark.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The line on which `span` starts, from 1.
    pub fn line(&self, span: Span) -> u32 {
        self.0.line_starts.partition_point(|start| *start <= span.start as usize) as u32
    }

    /// The column in which `span` starts, in characters from 1.
    pub fn column(&self, span: Span) -> u32 {
        let before = self.text().get(self.line_range(span).start..span.start as usize);
        before.unwrap_or_default().chars().count() as u32 + 1
    }

    /// The line on which `span` starts, without its line break.
    fn line_range(&self, span: Span) -> Range<usize> {
        let start = self.0.line_starts[self.line(span) as usize - 1];
        start..start + self.text()[start..].lines().next().unwrap_or_default().len()
    }

    /// Where `part` of a scalar's `text` was written. Quotes, escapes and folding only add to what is written or
    /// change its white space, so the visible characters appear in order. Failing that, it is the whole scalar.
    fn locate(&self, scalar: Span, text: &str, part: Range<usize>) -> Span {
        let mut written = self.text().get(scalar.range()).unwrap_or_default().char_indices();
        let mut found: Option<Range<usize>> = None;
        for (offset, wanted) in text.char_indices().take_while(|(offset, _)| *offset < part.end) {
            if wanted.is_whitespace() {
                continue;
            }
            let Some((at, _)) = written.find(|(_, c)| *c == wanted) else { return scalar };
            if offset >= part.start {
                let at = scalar.start as usize + at;
                found = Some(found.map_or(at, |range| range.start)..at + wanted.len_utf8());
            }
        }
        found.map_or(scalar, Span::from)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name()).finish()
    }
}
