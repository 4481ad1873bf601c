//! Errors in a source, shown as a compiler shows them.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::{Source, Span};

/// Errors past this many are only counted, so that a file full of them is refused as quickly as any other.
const MOST_SHOWN: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { span, message: message.into(), help: None }
    }

    /// Takes a `String`, or the `Option` that [`did_you_mean`] gives.
    pub fn with_help(self, help: impl Into<Option<String>>) -> Diagnostic {
        Diagnostic { help: help.into(), ..self }
    }
}

/// Collects the errors of one source, in the order of their positions, and displays them.
#[derive(Clone)]
pub struct Diagnostics {
    source: Source,
    shown: Vec<Diagnostic>,
    hidden: usize,
    /// Whether one of the errors is in a custom activity, or is a service that is not registered.
    pub lacks_extension: bool,
}

impl Diagnostics {
    pub fn new(source: &Source) -> Diagnostics {
        Diagnostics { source: source.clone(), shown: Vec::new(), hidden: 0, lacks_extension: false }
    }

    pub fn one(source: &Source, diagnostic: Diagnostic) -> Diagnostics {
        Diagnostics { shown: vec![diagnostic], ..Diagnostics::new(source) }
    }

    pub fn push(&mut self, diagnostic: Diagnostic) {
        if self.is_full() {
            self.hidden += 1;
        } else if !self.shown.contains(&diagnostic) {
            // An alias repeats its anchor's errors, at the same place.
            let position = self.shown.partition_point(|other| other.span.start <= diagnostic.span.start);
            self.shown.insert(position, diagnostic);
        }
    }

    /// Adds an error without help.
    pub fn error(&mut self, span: Span, message: impl Into<String>) {
        self.push(Diagnostic::new(span, message));
    }

    /// Adds an error whose span is a scalar with this `text`, narrowed to `part` of the text.
    pub fn push_inside(&mut self, mut diagnostic: Diagnostic, text: &str, part: Range<usize>) {
        if !self.is_full() {
            diagnostic.span = self.source.locate(diagnostic.span, text, part);
        }
        self.push(diagnostic);
    }

    /// Whether further errors are only counted, so that searching for a suggestion is wasted.
    pub fn is_full(&self) -> bool {
        self.shown.len() >= MOST_SHOWN
    }

    pub fn len(&self) -> usize {
        self.shown.len() + self.hidden
    }

    pub fn is_empty(&self) -> bool {
        self.shown.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.shown.iter()
    }

    /// `value`, unless there was an error.
    pub fn finish<T>(self, value: T) -> Result<T, Diagnostics> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }

    /// What `Display` writes, in colour for a terminal.
    pub fn colored(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        let mut reports: Vec<String> =
            self.iter().map(|error| renderer.render(&[self.group(error)])).collect();
        if self.hidden > 0 {
            reports.push(format!("and {} more errors", self.hidden));
        }
        reports.join("\n\n")
    }

    /// Only the first line of a span is shown: a step can be hundreds long.
    fn group<'a>(&'a self, diagnostic: &'a Diagnostic) -> Group<'a> {
        let line = self.source.line_range(diagnostic.span);
        let text = &self.source.text()[line.clone()];
        let within = |offset: u32| text.floor_char_boundary((offset as usize).saturating_sub(line.start));
        let snippet = Snippet::source(text)
            .path(self.source.name())
            .line_start(self.source.line(diagnostic.span) as usize)
            .annotation(
                AnnotationKind::Primary.span(within(diagnostic.span.start)..within(diagnostic.span.end)),
            );
        // Unlike titles, messages reach the terminal with their control characters.
        let help =
            diagnostic.help.iter().map(|help| Level::HELP.message(help.replace(char::is_control, " ")));
        Level::ERROR.primary_title(&diagnostic.message).element(snippet).elements(help)
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Diagnostics {}

/// The candidate that `word` is most likely a slip for, if any is close.
pub fn nearest<T: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    const LONGEST_WORD: usize = 100;
    let word = word.to_lowercase();
    let tolerance = word.len().div_ceil(3);
    candidates
        .into_iter()
        .filter(|candidate| {
            word.len() <= LONGEST_WORD && candidate.as_ref().len().abs_diff(word.len()) <= tolerance
        })
        .map(|candidate| (strsim::osa_distance(&word, &candidate.as_ref().to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance && *distance < word.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Help that names the [`nearest`] candidate.
pub fn did_you_mean<T: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = T>) -> Option<String> {
    nearest(word, candidates).map(|candidate| format!("did you mean `{}`?", candidate.as_ref()))
}
