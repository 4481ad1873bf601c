//! Regular expressions.

use std::cell::RefCell;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};
use rustc_hash::FxHashMap;

use super::Function;
use crate::expr::failure::{Failure, Outcome};
use crate::expr::meter::Meter;
use crate::limits::PATTERN_BYTES;
use crate::value::{Value, excerpt};

pub static ALL: &[Function] = &[Function::new("matches", "text.matches(pattern)", 2..=2, matches)];

const COMPILED_BYTES: usize = 4 << 20;
/// Compiling is not metered, since what the cache holds must not change an outcome. Its count is limited instead.
const PER_EVALUATION: usize = 32;

struct Pattern {
    regex: Regex,
    width: usize,
}

thread_local! {
    static CACHE: RefCell<FxHashMap<Arc<str>, Outcome<Pattern>>> = RefCell::default();
}

fn matches(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let [Value::Text(text, _), Value::Text(source, _)] = arguments else { return Err(Failure::Types) };
    if source.len() > PATTERN_BYTES {
        return Err(Failure::Limit(format!("the pattern is longer than the limit of {PATTERN_BYTES} bytes")));
    }
    meter.bytes(64 + source.len())?;
    if !meter.patterns.contains(source) {
        if meter.patterns.len() == PER_EVALUATION {
            return Err(Failure::Limit(format!(
                "the evaluation uses more than the limit of {PER_EVALUATION} patterns"
            )));
        }
        meter.patterns.push(source.clone());
    }
    CACHE.with_borrow_mut(|cache| {
        if cache.len() > 2 * PER_EVALUATION {
            cache.retain(|cached, _| meter.patterns.contains(cached));
        }
        let pattern = cache
            .entry(source.clone())
            .or_insert_with(|| compile(source))
            .as_ref()
            .map_err(Failure::clone)?;
        meter.bytes(text.len().saturating_mul(pattern.width))?;
        Ok(Value::Bool(pattern.regex.is_match(text)))
    })
}

fn compile(source: &str) -> Outcome<Pattern> {
    let syntax = regex_syntax::parse(source).map_err(|error| {
        // The lines before the last repeat the pattern.
        let error = error.to_string();
        let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Failure::invalid(format!("`{}` is not a regular expression: {reason}", excerpt(source)))
    })?;
    let regex = RegexBuilder::new(source).size_limit(COMPILED_BYTES).nest_limit(32).build();
    let regex = regex.map_err(|_| {
        Failure::Limit(format!("the pattern `{}` is past the limit on complexity", excerpt(source)))
    })?;
    Ok(Pattern { regex, width: width(&syntax) })
}

/// How many places in the pattern a search may have to follow at once, for each byte of the text.
fn width(syntax: &Hir) -> usize {
    match syntax.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repeat) => {
            width(&repeat.sub).saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize)
        }
        HirKind::Capture(capture) => width(&capture.sub),
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(width).fold(0, usize::saturating_add)
        }
        HirKind::Empty | HirKind::Class(_) | HirKind::Look(_) => 1,
    }
}
