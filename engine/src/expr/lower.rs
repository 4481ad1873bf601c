//! Parses one expression and lowers it to a term, resolving its variables, functions and macros.

use std::ops::Range;
use std::sync::LazyLock;

use cel::common::ast::{
    CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue, SourceInfo, operators as cel_name,
};
use cel::{Env, ParseError};
use rustc_hash::FxHashMap;

use super::Scope;
use super::functions::{self, TYPE_NAMES};
use super::operators::Operator;
use super::term::{Element, Loop, LoopKind, Optional, Term};
use crate::limits::{EXPRESSION_BYTES, EXPRESSION_DEPTH};
use crate::source::did_you_mean;
use crate::value::{Value, ValueError, excerpt};

/// What is lowered here rather than called, and how each is written.
const FORMS: [(&str, &str); 21] = [
    ("all", "list.all(x, condition)"),
    ("exists", "list.exists(x, condition)"),
    ("exists_one", "list.exists_one(x, condition)"),
    ("existsOne", "list.existsOne(x, condition)"),
    ("filter", "list.filter(x, condition)"),
    ("map", "list.map(x, result)"),
    ("sortBy", "list.sortBy(x, key)"),
    ("has", "has(map.field)"),
    ("now", "now()"),
    ("uuid", "uuid()"),
    ("first", "list.first()"),
    ("last", "list.last()"),
    ("hasValue", "optional.hasValue()"),
    ("value", "optional.value()"),
    ("or", "optional.or(other)"),
    ("orValue", "optional.orValue(default)"),
    ("optMap", "optional.optMap(x, result)"),
    ("optFlatMap", "optional.optFlatMap(x, other)"),
    ("optional.none", "optional.none()"),
    ("optional.of", "optional.of(value)"),
    ("optional.ofNonZeroValue", "optional.ofNonZeroValue(value)"),
];

const NAMESPACES: [&str; 4] = ["lists", "math", "optional", "strings"];

/// Whether an expression could read a variable of this name: it is an identifier, and no word of CEL's own.
pub fn is_variable_name(name: &str) -> bool {
    const RESERVED: &str = "as break const continue else false for function if import in let loop namespace null \
                            package return true var void while";
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !RESERVED.split(' ').any(|word| word == name)
}

/// An error, placed in the expression's text.
pub struct Problem {
    pub range: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl Problem {
    pub fn new(range: Range<usize>, message: impl Into<String>) -> Problem {
        Problem { range, message: message.into(), help: None }
    }

    pub fn with_help(self, help: Option<String>) -> Problem {
        Problem { help, ..self }
    }
}

/// Numbers the variables that the expressions of one template read.
pub struct Variables<'a, S> {
    pub scope: &'a dyn Scope<S>,
    pub reads: Vec<S>,
    positions: FxHashMap<String, usize>,
}

impl<'a, S> Variables<'a, S> {
    pub fn new(scope: &'a dyn Scope<S>) -> Variables<'a, S> {
        Variables { scope, reads: Vec::new(), positions: FxHashMap::default() }
    }

    fn position(&mut self, name: &str) -> Option<usize> {
        if !self.positions.contains_key(name) {
            self.reads.push(self.scope.lookup(name)?);
            self.positions.insert(name.into(), self.reads.len() - 1);
        }
        self.positions.get(name).copied()
    }
}

/// `suggest` says whether an unknown name is worth a search for the one that was meant.
pub fn compile<S>(text: &str, variables: &mut Variables<'_, S>, suggest: bool) -> Result<Term, Vec<Problem>> {
    // An empty environment has no macros, so `map` and the like stay calls, and are lowered to loops below.
    static NO_MACROS: LazyLock<Env> = LazyLock::new(Env::default);
    let refuse = |message: String| Err(vec![Problem::new(0..text.len(), message)]);
    if text.len() > EXPRESSION_BYTES {
        return refuse(format!("the expression is longer than the limit of {} KiB", EXPRESSION_BYTES >> 10));
    }
    if text.trim().is_empty() {
        return refuse("the expression is empty".into());
    }
    let parser =
        NO_MACROS.parser().enable_ident_escape_syntax(true).max_recursion_depth(EXPRESSION_DEPTH as u16);
    let (tree, positions) = parser
        .parse_with_source_info(text)
        .map_err(|failed| vec![syntax_error(text, failed.errors.first())])?;
    let mut lowering =
        Lowering { variables, positions, suggest, locals: Vec::new(), depth: 0, problems: Vec::new() };
    let term = lowering.term(&tree);
    if lowering.problems.is_empty() { Ok(term) } else { Err(lowering.problems) }
}

/// Only the first error is worth showing: the parser guesses at how to go on.
fn syntax_error(text: &str, error: Option<&ParseError>) -> Problem {
    let Some(ParseError { pos: (line, column), msg, source, .. }) = error else {
        return Problem::new(0..text.len(), "invalid expression");
    };
    let cause = source.as_ref().map(ToString::to_string).unwrap_or_default();
    if [msg, &cause].iter().any(|message| message.to_lowercase().contains("recursion")) {
        return Problem::new(0..text.len(), too_deep());
    }
    let line_start: usize = text.split_inclusive('\n').take((line - 1).max(0) as usize).map(str::len).sum();
    let start = text[line_start..].char_indices().nth((column - 1).max(0) as usize);
    let start = start.map_or(text.len(), |(offset, _)| line_start + offset).min(text.trim_end().len() - 1);
    let start = text.floor_char_boundary(start);
    let rest = &text[start..];
    let word = rest.split(|c: char| !c.is_alphanumeric()).next().filter(|word| !word.is_empty());
    let token = word.unwrap_or(&rest[..rest.ceil_char_boundary(1)]);
    // The parser's own words for these are about its grammar.
    let reason = match token {
        _ if msg.split(" expecting ").next().is_some_and(|found| found.contains("<EOF>")) => {
            "it ends too soon".into()
        }
        "'" | "\"" if msg.contains("token recognition") => {
            "this text has no closing quote, or a bad escape".into()
        }
        _ if msg.starts_with("Syntax error") => format!("unexpected `{}`", excerpt(token)),
        _ => excerpt(msg).into(),
    };
    let meant = [("=", "=="), ("and", "&&"), ("&", "&&"), ("or", "||"), ("|", "||")];
    let help = meant
        .iter()
        .find(|(written, _)| *written == token)
        .map(|(_, meant)| format!("did you mean `{meant}`?"));
    Problem::new(start..start + token.len(), format!("invalid expression: {reason}")).with_help(help)
}

fn too_deep() -> String {
    format!("the expression is nested deeper than the limit of {EXPRESSION_DEPTH} levels")
}

struct Lowering<'a, 'b, S> {
    variables: &'a mut Variables<'b, S>,
    positions: SourceInfo,
    suggest: bool,
    /// The variables of the enclosing loops, outermost first.
    locals: Vec<String>,
    depth: usize,
    problems: Vec<Problem>,
}

impl<S> Lowering<'_, '_, S> {
    fn term(&mut self, tree: &IdedExpr) -> Term {
        if self.depth > EXPRESSION_DEPTH {
            return self.refuse(Problem::new(0..self.positions.source.len(), too_deep()));
        }
        self.depth += 1;
        let term = match &tree.expr {
            Expr::Literal(literal) => self.literal(tree, literal),
            Expr::Ident(name) => self.variable(tree, name),
            Expr::Select(select) => {
                index(self.term(&select.operand), Term::Constant(select.field.as_str().into()))
            }
            Expr::Call(call) => self.call(tree, call),
            Expr::List(list) => {
                let elements = list.elements.iter().enumerate().map(|(position, item)| Element {
                    term: self.term(item),
                    optional: list.optional_indices.contains(&position),
                });
                Term::list(elements.collect())
            }
            Expr::Map(map) => {
                Term::map(map.entries.iter().filter_map(|entry| self.entry(&entry.expr)).collect())
            }
            _ => self.refuse(Problem::new(self.place(tree), "there are no message types: write a map")),
        };
        self.depth -= 1;
        term
    }

    fn entry(&mut self, entry: &EntryExpr) -> Option<(Term, Element)> {
        let EntryExpr::MapEntry(entry) = entry else { return None };
        Some((self.term(&entry.key), Element { term: self.term(&entry.value), optional: entry.optional }))
    }

    fn literal(&mut self, tree: &IdedExpr, literal: &LiteralValue) -> Term {
        let value = match literal {
            LiteralValue::Null => Ok(Value::Null),
            LiteralValue::Boolean(bool) => Ok(Value::Bool(*bool.inner())),
            LiteralValue::Int(int) => Ok(Value::Int(*int.inner())),
            LiteralValue::UInt(int) => {
                let int = *int.inner();
                i64::try_from(int).map(Value::Int).map_err(|_| ValueError::LongInteger(int.to_string()))
            }
            LiteralValue::Double(float) => Value::number(*float.inner()),
            LiteralValue::String(text) => Value::text(text.inner()),
            LiteralValue::Bytes(_) => {
                return self.refuse(Problem::new(
                    self.place(tree),
                    "values are JSON, which has no bytes: write text",
                ));
            }
        };
        value.map_or_else(
            |error| self.refuse(Problem::new(self.place(tree), error.to_string())),
            Term::Constant,
        )
    }

    fn known_variable(&mut self, name: &str) -> Option<Term> {
        let local = self.locals.iter().rposition(|local| local == name);
        local.map(Term::Local).or_else(|| self.variables.position(name).map(Term::Variable))
    }

    fn variable(&mut self, tree: &IdedExpr, name: &str) -> Term {
        self.known_variable(name).unwrap_or_else(|| {
            let scope = self.variables.scope;
            let nearest = || did_you_mean(name, self.locals.iter().chain(&scope.names()));
            let help = if self.suggest { scope.explain(name).or_else(nearest) } else { None };
            self.refuse(
                Problem::new(self.place(tree), format!("unknown variable `{}`", excerpt(name)))
                    .with_help(help),
            )
        })
    }

    /// `a.f(b)` and `f(a, b)` are the same call.
    fn call(&mut self, tree: &IdedExpr, call: &CallExpr) -> Term {
        let (name, target) = match call.target.as_deref() {
            Some(IdedExpr { expr: Expr::Ident(namespace), .. })
                if self.is_namespace(namespace, &call.func_name) =>
            {
                (format!("{namespace}.{}", call.func_name), None)
            }
            target => (call.func_name.clone(), target),
        };
        let arguments: Vec<&IdedExpr> = target.into_iter().chain(&call.args).collect();
        if let Some(term) = self.operator(&name, &arguments) {
            return term;
        }
        if let Some(term) = self.comprehension(&name, &arguments).or_else(|| self.form(&name, &arguments)) {
            return term;
        }
        match functions::named(&name) {
            Some(function) if function.arity.contains(&arguments.len()) => {
                Term::Call(function, arguments.iter().map(|argument| self.term(argument)).collect())
            }
            _ => self.bad_call(tree, &name, &call.func_name),
        }
    }

    /// A variable may be called `lists`, and `lists.size()` is then its size.
    fn is_namespace(&self, word: &str, function: &str) -> bool {
        let is_variable =
            || self.locals.iter().any(|local| local == word) || self.variables.scope.lookup(word).is_some();
        NAMESPACES.contains(&word) && (usage(&format!("{word}.{function}")).is_some() || !is_variable())
    }

    fn operator(&mut self, name: &str, operands: &[&IdedExpr]) -> Option<Term> {
        Some(match (name, operands) {
            (cel_name::CONDITIONAL, [a, b, c]) => {
                Term::Conditional(Box::new([a, b, c].map(|tree| self.term(tree))))
            }
            (cel_name::LOGICAL_AND | cel_name::LOGICAL_OR, [a, b]) => {
                let operands = Box::new([self.term(a), self.term(b)]);
                Term::Logic { decided_by: name == cel_name::LOGICAL_OR, operands }
            }
            (cel_name::LOGICAL_NOT, [a]) => Term::Call(&functions::NOT, vec![self.term(a)]),
            (cel_name::NEGATE, [a]) => Term::Call(&functions::NEGATE, vec![self.term(a)]),
            (cel_name::INDEX, [a, b]) => index(self.term(a), self.term(b)),
            (cel_name::OPT_INDEX | cel_name::OPT_SELECT, [a, b]) => {
                Optional::Index(self.term(a), self.term(b)).into()
            }
            (_, [a, b]) => {
                Term::Binary(Operator::named(name)?, Box::new([self.operand(a, b), self.operand(b, a)]))
            }
            _ => return None,
        })
    }

    /// `type` gives text. The bare names of types are known only opposite it, so that elsewhere `list` is still
    /// reported as an unknown variable.
    fn operand(&mut self, tree: &IdedExpr, opposite: &IdedExpr) -> Term {
        if !matches!(&opposite.expr, Expr::Call(call) if call.func_name == "type") {
            return self.term(tree);
        }
        match &tree.expr {
            Expr::Ident(name) if TYPE_NAMES.contains(&name.as_str()) => Term::Constant(name.as_str().into()),
            Expr::List(list) => {
                Term::list(list.elements.iter().map(|item| self.operand(item, opposite).into()).collect())
            }
            _ => self.term(tree),
        }
    }

    fn comprehension(&mut self, name: &str, arguments: &[&IdedExpr]) -> Option<Term> {
        let [items, IdedExpr { expr: Expr::Ident(local), .. }, rest @ ..] = arguments else { return None };
        let (kind, filter, body) = match (name, rest) {
            ("all", [body]) => (LoopKind::All, None, Some(body)),
            ("exists", [body]) => (LoopKind::Exists, None, Some(body)),
            ("exists_one" | "existsOne", [body]) => (LoopKind::ExistsOne, None, Some(body)),
            ("filter", [filter]) => (LoopKind::Map, Some(filter), None),
            ("map", [body]) => (LoopKind::Map, None, Some(body)),
            ("map", [filter, body]) => (LoopKind::Map, Some(filter), Some(body)),
            ("sortBy", [body]) => (LoopKind::SortBy, None, Some(body)),
            ("optMap", [body]) => {
                return Some(
                    Optional::Then(self.term(items), Optional::Of(self.within(local, body)).into()).into(),
                );
            }
            ("optFlatMap", [body]) => {
                return Some(Optional::Then(self.term(items), self.within(local, body)).into());
            }
            _ => return None,
        };
        let items = self.term(items);
        let filter = filter.map(|filter| self.within(local, filter));
        let body = body.map_or(Term::Local(self.locals.len()), |body| self.within(local, body));
        Some(Term::Loop(Box::new(Loop { kind, items, filter, body })))
    }

    fn within(&mut self, local: &str, tree: &IdedExpr) -> Term {
        self.locals.push(local.into());
        let term = self.term(tree);
        self.locals.pop();
        term
    }

    fn form(&mut self, name: &str, arguments: &[&IdedExpr]) -> Option<Term> {
        let first = |list: Term| Optional::Index(list, Term::Constant(Value::Int(0))).into();
        Some(match (name, arguments) {
            ("now", []) => Term::Now,
            ("uuid", []) => Term::Uuid,
            ("has", [IdedExpr { expr: Expr::Select(select), .. }]) => {
                let field = Term::Constant(select.field.as_str().into());
                Term::HasValue(Box::new(Optional::Index(self.term(&select.operand), field).into()))
            }
            ("first", [list]) => first(self.term(list)),
            ("last", [list]) => first(Term::Call(&functions::TAIL, vec![self.term(list)])),
            ("hasValue", [a]) => Term::HasValue(Box::new(self.term(a))),
            ("value", [a]) => Term::Unwrap(Box::new(self.term(a)), None),
            ("orValue", [a, b]) => Term::Unwrap(Box::new(self.term(a)), Some(Box::new(self.term(b)))),
            ("or", [a, b]) => Optional::Or(self.term(a), self.term(b)).into(),
            ("optional.none", []) => Optional::None.into(),
            ("optional.of", [a]) => Optional::Of(self.term(a)).into(),
            ("optional.ofNonZeroValue", [a]) => Optional::OfNonZero(self.term(a)).into(),
            _ => return None,
        })
    }

    fn bad_call(&mut self, tree: &IdedExpr, name: &str, written: &str) -> Term {
        // The parser places a call at its opening bracket.
        let bracket = self.place(tree);
        let before = self.positions.source.get(..bracket.start).unwrap_or_default();
        let place = before.rfind(written).map_or(bracket, |start| start..start + written.len());
        self.refuse(match usage(name) {
            Some(usage) => Problem::new(place, format!("wrong arguments for `{name}`"))
                .with_help(Some(format!("write `{usage}`"))),
            None => {
                let known =
                    FORMS.iter().map(|(name, _)| *name).chain(functions::all().map(|function| function.name));
                let help = self.suggest.then(|| did_you_mean(name, known)).flatten();
                Problem::new(place, format!("unknown function `{}`", excerpt(name))).with_help(help)
            }
        })
    }

    fn place(&self, tree: &IdedExpr) -> Range<usize> {
        let offsets = self.positions.offset_for(tree.id);
        offsets.map_or(0..self.positions.source.len(), |(start, last)| start as usize..last as usize + 1)
    }

    /// Gives a stand-in, so that further problems are found too.
    fn refuse(&mut self, problem: Problem) -> Term {
        self.problems.push(problem);
        Term::Constant(Value::Null)
    }
}

fn usage(name: &str) -> Option<&'static str> {
    let form = FORMS.iter().find(|(form, _)| *form == name).map(|(_, usage)| *usage);
    form.or_else(|| functions::named(name).map(|function| function.usage))
}

/// Whatever is selected from an optional is optional too: `a.?b.c`.
fn index(container: Term, index: Term) -> Term {
    match container {
        Term::Optional(_) => Optional::Index(container, index).into(),
        _ => Term::Index(Box::new([container, index])),
    }
}
