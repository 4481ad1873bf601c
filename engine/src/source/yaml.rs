//! Builds the tree from the YAML parser's events, without recursion, and refuses what YAML would silently misread.
//! JSON is YAML, so it takes the same path.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_saphyr::granit_parser::{self as parser, Event, Parser, ScalarStyle, ScanError};

use super::{Diagnostic, Diagnostics, Entry, Node, NodeKind, Source, Span, placeholder, scalar};
use crate::limits::{DEFINITION_BYTES, DEFINITION_DEPTH};
use crate::value::excerpt;

const QUOTE_IT: &str = "quote the whole value, as in \"${a ? b : c}\" or \"!done\"";

pub fn parse(source: &Source) -> Result<Node, Diagnostics> {
    let mut builder = Builder {
        source,
        diagnostics: Diagnostics::new(source),
        open: Vec::new(),
        anchors: FxHashMap::default(),
        copied: 0,
        root: None,
    };
    if let Err(fatal) = builder.read() {
        builder.diagnostics.push(fatal);
    }
    builder.diagnostics.finish(builder.root.unwrap_or(Node { span: Span::default(), kind: NodeKind::Null }))
}

struct Builder<'a> {
    source: &'a Source,
    diagnostics: Diagnostics,
    open: Vec<Collection>,
    anchors: FxHashMap<usize, (Node, Extent)>,
    /// The bytes that anchors and aliases have copied so far.
    copied: usize,
    root: Option<Node>,
}

/// A list or map whose end has not come yet. A map's keys and values alternate in `parts`.
struct Collection {
    is_map: bool,
    span: Span,
    anchor: usize,
    parts: Vec<Node>,
    extent: Extent,
}

/// How large a node is with its aliases written out.
#[derive(Clone, Copy)]
struct Extent {
    bytes: usize,
    depth: usize,
}

impl Extent {
    /// Even an empty node takes memory.
    const NODE_BYTES: usize = 8;
}

impl Builder<'_> {
    /// An error that is returned ends the reading; others are collected.
    fn read(&mut self) -> Result<(), Diagnostic> {
        let source = self.source;
        if source.text().len() > DEFINITION_BYTES {
            let message = format!("the file is larger than the limit of {} MiB", DEFINITION_BYTES >> 20);
            return Err(Diagnostic::new(Span::default(), message));
        }
        let options = parser::options! {
            emit_comments: false,
            flow_nesting_limit: DEFINITION_DEPTH + 1,
            block_nesting_limit: DEFINITION_DEPTH + 1,
        };
        for event in Parser::new_from_str_with_options(source.text(), options) {
            let (event, place) = event.map_err(|error| self.syntax_error(&error))?;
            let span = Span::from(place.byte_range().unwrap_or_default());
            if let Some(tag) = event.tag() {
                let start = place.tag_start().and_then(|marker| marker.byte_offset());
                let tag = tag.original();
                let span = start.map_or(span, |start| (start..start + tag.len()).into());
                self.misread(span, format!("YAML reads `{}` as a tag", excerpt(&tag)));
            }
            self.take(event, span)?;
        }
        Ok(())
    }

    fn take(&mut self, event: Event<'_>, span: Span) -> Result<(), Diagnostic> {
        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let kind = match style {
                    ScalarStyle::Plain { .. } => self.plain(&value, span),
                    _ => NodeKind::Text { text: value.to_string(), quoted: true },
                };
                self.add(
                    Node { span, kind },
                    Extent { bytes: Extent::NODE_BYTES + value.len(), depth: 0 },
                    anchor_id,
                )
            }
            Event::SequenceStart { anchor_id, .. } => self.begin(false, span, anchor_id),
            Event::MappingStart { anchor_id, .. } => self.begin(true, span, anchor_id),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(span),
            Event::Alias { anchor_id, .. } => {
                let Some((node, extent)) = self.anchors.get(&anchor_id).cloned() else {
                    return Err(Diagnostic::new(span, "an alias cannot be inside its own anchor"));
                };
                self.count_copy(extent, span)?;
                self.check_depth(extent.depth, span)?;
                self.add(node, extent, 0)
            }
            _ => Ok(()),
        }
    }

    fn plain(&mut self, text: &str, span: Span) -> NodeKind {
        let is_key = self.open.last().is_some_and(|parent| parent.is_map && parent.parts.len() % 2 == 0);
        let as_text = || NodeKind::Text { text: text.into(), quoted: false };
        // The parser spells a missing value `~`.
        let is_missing = self.source.text().get(span.range()) != Some("~") && matches!(text, "" | "~");
        let kind = match scalar::resolve(text) {
            _ if is_key => as_text(),
            Ok(kind) => kind,
            Err(error) => {
                self.diagnostics.error(span, error.to_string());
                as_text()
            }
        };
        if placeholder::find_all(text).is_err() {
            self.misread(span, "YAML ends this value before the `}` of its `${`");
        } else if let Some(hash) = self.cutting_comment(span, is_missing) {
            self.misread(
                hash,
                "YAML reads this `#` as the start of a comment, which cuts off the `${` after it",
            );
        }
        kind
    }

    /// The `#` in `log: order #${id}`.
    fn cutting_comment(&self, scalar: Span, is_missing: bool) -> Option<Span> {
        let text = self.source.text();
        let mut after = text.get(scalar.end as usize..)?;
        if is_missing {
            // The parser places a map's missing value at its colon, and a list's at the end of its line.
            if after.is_empty() || after.starts_with(['\r', '\n']) {
                after = &text[self.source.line_range(scalar).start..];
            }
            after = after.trim_start_matches([':', '-', ' ']);
        }
        let comment = after.trim_start_matches([' ', '\t']);
        let start = text.len() - comment.len();
        comment.strip_prefix('#')?.lines().next()?.contains("${").then(|| (start..start + 1).into())
    }

    fn begin(&mut self, is_map: bool, span: Span, anchor: usize) -> Result<(), Diagnostic> {
        self.check_depth(1, span)?;
        let extent = Extent { bytes: Extent::NODE_BYTES, depth: 1 };
        self.open.push(Collection { is_map, span, anchor, parts: Vec::new(), extent });
        Ok(())
    }

    fn end(&mut self, closer: Span) -> Result<(), Diagnostic> {
        let Some(Collection { is_map, mut span, anchor, parts, extent }) = self.open.pop() else {
            return Ok(());
        };
        // A block has no closing bracket: the parser ends it at whatever comes next.
        let last =
            if closer.start < closer.end { closer } else { parts.last().map_or(span, |part| part.span) };
        span.end = span.end.max(last.end);
        let kind = if is_map { NodeKind::Map(self.entries(parts)) } else { NodeKind::List(parts) };
        self.add(Node { span, kind }, extent, anchor)
    }

    fn entries(&mut self, parts: Vec<Node>) -> Vec<Entry> {
        let (mut entries, mut merged) = (Vec::with_capacity(parts.len() / 2), Vec::new());
        let mut keys = FxHashSet::default();
        let mut parts = parts.into_iter();
        while let (Some(Node { span: key_span, kind }), Some(value)) = (parts.next(), parts.next()) {
            match kind {
                NodeKind::Text { text, quoted: false } if text == "<<" => self.merge(value, &mut merged),
                NodeKind::Text { text: key, .. } if keys.insert(key.clone()) => {
                    entries.push(Entry { key, key_span, value });
                }
                NodeKind::Text { text, .. } => {
                    self.diagnostics.error(key_span, format!("duplicate key `{}`", excerpt(&text)));
                }
                _ => self.misread(key_span, "a key must be text"),
            }
        }
        entries.extend(merged.into_iter().filter(|entry| keys.insert(entry.key.clone())));
        entries
    }

    /// `<<: *defaults` supplies the entries that a map lacks.
    fn merge(&mut self, value: Node, merged: &mut Vec<Entry>) {
        match value.kind {
            NodeKind::Map(entries) => merged.extend(entries),
            NodeKind::List(maps) => maps.into_iter().for_each(|map| self.merge(map, merged)),
            _ => self.diagnostics.error(value.span, "`<<` merges maps only"),
        }
    }

    fn add(&mut self, node: Node, extent: Extent, anchor: usize) -> Result<(), Diagnostic> {
        if anchor != 0 {
            self.count_copy(extent, node.span)?;
            self.anchors.insert(anchor, (node.clone(), extent));
        }
        if let Some(parent) = self.open.last_mut() {
            parent.extent.bytes += extent.bytes;
            parent.extent.depth = parent.extent.depth.max(extent.depth + 1);
            parent.parts.push(node);
        } else if self.root.as_ref().is_none_or(Node::is_null) {
            self.root = Some(node);
        } else if !node.is_null() {
            return Err(Diagnostic::new(node.span, "a file holds one YAML document, and this is a second"));
        }
        Ok(())
    }

    fn count_copy(&mut self, extent: Extent, span: Span) -> Result<(), Diagnostic> {
        self.copied += extent.bytes;
        if self.copied > DEFINITION_BYTES {
            let message =
                format!("anchors and aliases expand past the limit of {} MiB", DEFINITION_BYTES >> 20);
            return Err(Diagnostic::new(span, message));
        }
        Ok(())
    }

    fn check_depth(&self, further: usize, span: Span) -> Result<(), Diagnostic> {
        if self.open.len() + further > DEFINITION_DEPTH { Err(too_deep(span)) } else { Ok(()) }
    }

    fn misread(&mut self, span: Span, message: impl Into<String>) {
        self.diagnostics.push(Diagnostic::new(span, message).with_help(QUOTE_IT.to_string()));
    }

    fn syntax_error(&self, error: &ScanError) -> Diagnostic {
        let text = self.source.text();
        let marker = error.marker();
        let start = marker.byte_offset().or_else(|| Some(text.char_indices().nth(marker.index())?.0));
        let start = start.unwrap_or(text.len()).min(text.trim_end().len());
        let span = Span::from(start..start + 1);
        if matches!(error.kind(), parser::ErrorKind::RecursionLimitExceeded) {
            return too_deep(span);
        }
        let diagnostic = Diagnostic::new(span, format!("invalid YAML: {}", error.info()));
        if let parser::ErrorKind::UnexpectedCharacter { character } = error.kind()
            && character.is_control()
        {
            return diagnostic
                .with_help(format!("write it as \\u{:04x}, inside double quotes", u32::from(*character)));
        }
        let range = self.source.line_range(span);
        // YAML takes a no-break space for text, and may trip only on the next line.
        let mut near = text[..range.end].lines().rev().take(2);
        if near.any(|line| line.contains(":\u{a0}") || line.contains("-\u{a0}")) {
            let help = "a no-break space follows a `:` or `-` here or one line up; use a plain space";
            return diagnostic.with_help(help.to_owned());
        }
        let line = &text[range];
        let holds_expression =
            ["${", ": !", " ? ", "==", "!=", "&&", "||"].iter().any(|sign| line.contains(sign));
        diagnostic.with_help(
            holds_expression.then(|| format!("if YAML is tripping over an expression, {QUOTE_IT}")),
        )
    }
}

fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::new(
        span,
        format!("lists and maps are nested deeper than the limit of {DEFINITION_DEPTH} levels"),
    )
}
