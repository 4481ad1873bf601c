//! Compiles a node: finds the expressions in its texts, and checks that it is what its field wants.

use std::ops::Range;

use super::lower::{self, Problem, Variables};
use super::term::{Element, Term};
use super::{Scope, Template};
use crate::limits::VALUE_DEPTH;
use crate::source::{Diagnostic, Diagnostics, Entry, Node, NodeKind, Span, placeholder};
use crate::value::{Value, ValueError, excerpt};

/// What text without `${}` means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Text,
    /// Text, unless it looks like an expression.
    Data,
    Expression,
    Condition,
}

pub fn compile<S: Copy>(
    node: &Node,
    reading: Reading,
    scope: &dyn Scope<S>,
    diagnostics: &mut Diagnostics,
) -> Option<Template<S>> {
    let mut compiler = Compiler { variables: Variables::new(scope), diagnostics, failed: false };
    let term = compiler.node(node, reading, VALUE_DEPTH);
    if reading == Reading::Condition && !compiler.failed {
        compiler.check_condition(&term, node.span);
    }
    (!compiler.failed).then_some(Template { term, reads: compiler.variables.reads })
}

struct Compiler<'a, S> {
    variables: Variables<'a, S>,
    diagnostics: &'a mut Diagnostics,
    failed: bool,
}

impl<S: Copy> Compiler<'_, S> {
    fn node(&mut self, node: &Node, reading: Reading, levels: usize) -> Term {
        let inner = if reading == Reading::Data { Reading::Data } else { Reading::Text };
        match &node.kind {
            NodeKind::Text { text, .. } => self.text(text, node.span, reading),
            NodeKind::List(_) | NodeKind::Map(_) if levels == 0 => {
                self.refuse(Diagnostic::new(node.span, ValueError::TooDeep.to_string()))
            }
            NodeKind::List(items) => {
                Term::list(items.iter().map(|item| self.node(item, inner, levels - 1).into()).collect())
            }
            NodeKind::Map(entries) => {
                Term::map(entries.iter().map(|entry| self.entry(entry, inner, levels - 1)).collect())
            }
            _ => node.to_value().map_or_else(|error| self.refuse(error), Term::Constant),
        }
    }

    fn entry(&mut self, entry: &Entry, reading: Reading, levels: usize) -> (Term, Element) {
        if entry.key.contains("${") {
            let help = "build the whole map in one expression, as in \"${{name: 1}}\"";
            self.refuse(
                Diagnostic::new(entry.key_span, "a key cannot hold `${}`").with_help(help.to_string()),
            );
        }
        (Term::Constant(entry.key.as_str().into()), self.node(&entry.value, reading, levels).into())
    }

    fn text(&mut self, text: &str, span: Span, reading: Reading) -> Term {
        let expressions = match placeholder::find_all(text) {
            Ok(expressions) => expressions,
            Err(start) => {
                let problem = Problem::new(start..start + 2, "this `${` has no closing `}`")
                    .with_help(Some("write `${'${'}` for a literal `${`".into()));
                return self.report(vec![problem], text, 0, span);
            }
        };
        match (&expressions[..], reading) {
            ([], Reading::Expression | Reading::Condition) => self.expression(text, 0..text.len(), span),
            ([], Reading::Data) if self.looks_like_expression(text) => {
                self.refuse(forgotten(text.trim(), span))
            }
            ([], _) => Term::Constant(text.into()),
            ([only], _) if only.len() + "${}".len() == text.trim().len() => {
                self.expression(text, only.clone(), span)
            }
            _ => self.interpolate(text, expressions, span),
        }
    }

    fn interpolate(&mut self, text: &str, expressions: Vec<Range<usize>>, span: Span) -> Term {
        let literal = |range: Range<usize>| (!range.is_empty()).then(|| Term::Constant(text[range].into()));
        let (mut parts, mut position) = (Vec::new(), 0);
        for expression in expressions {
            parts.extend(literal(position..expression.start - "${".len()));
            position = expression.end + "}".len();
            parts.push(self.expression(text, expression, span));
        }
        parts.extend(literal(position..text.len()));
        let folded: Option<String> =
            parts.iter().map(|part| part.as_constant().map(Value::to_text)).collect();
        folded.map_or(Term::Interpolate(parts), |text| Term::Constant(text.into()))
    }

    fn expression(&mut self, text: &str, range: Range<usize>, span: Span) -> Term {
        let cel = &text[range.clone()];
        match lower::compile(cel, &mut self.variables, !self.diagnostics.is_full()) {
            Ok(constant @ Term::Constant(_)) => constant,
            Ok(term) => Term::Written(excerpt(cel.trim()).into(), Box::new(term)),
            Err(problems) => self.report(problems, text, range.start, span),
        }
    }

    /// Whether `text` is valid CEL that reads visible variables and nothing else.
    fn looks_like_expression(&self, text: &str) -> bool {
        let scope = self.variables.scope;
        // Most text names no variable, and is spared the parser.
        let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let mut trial = Variables::new(scope);
        words.any(|word| scope.lookup(word).is_some())
            && lower::compile(text, &mut trial, false).is_ok()
            && !trial.reads.is_empty()
    }

    fn check_condition(&mut self, term: &Term, span: Span) {
        let (kind, help) = match term {
            Term::Constant(Value::Bool(_)) | Term::Written(..) => return,
            Term::Constant(value) => (value.kind(), None),
            Term::Interpolate(_) => {
                ("text", Some("put the whole condition inside one `${…}`, or use none".into()))
            }
            Term::List(_) => ("a list", None),
            _ => ("a map", None),
        };
        self.refuse(
            Diagnostic::new(span, format!("a condition must give a boolean, not {kind}")).with_help(help),
        );
    }

    /// The problems' ranges count from `offset` in `text`. Gives a stand-in, so that the check can go on.
    fn report(&mut self, problems: Vec<Problem>, text: &str, offset: usize, span: Span) -> Term {
        for Problem { range, message, help } in problems {
            let diagnostic = Diagnostic { span, message, help };
            self.diagnostics.push_inside(diagnostic, text, offset + range.start..offset + range.end);
        }
        self.failed = true;
        Term::Constant(Value::Null)
    }

    fn refuse(&mut self, diagnostic: Diagnostic) -> Term {
        self.diagnostics.push(diagnostic);
        self.failed = true;
        Term::Constant(Value::Null)
    }
}

fn forgotten(text: &str, span: Span) -> Diagnostic {
    let text = excerpt(text);
    let literal = text.replace('\\', "\\\\").replace('\'', "\\'");
    Diagnostic::new(span, format!("`{text}` is plain text here: write `${{{text}}}` to evaluate it"))
        .with_help(format!("write `${{'{literal}'}}` if the text was meant"))
}
