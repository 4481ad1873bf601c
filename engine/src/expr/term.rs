//! The compiled form of expressions and templates.

use super::functions::Function;
use super::operators::Operator;
use crate::value::Value;

#[derive(Clone, Debug)]
pub enum Term {
    Constant(Value),
    /// A position in the template's `reads`.
    Variable(usize),
    /// The variable of a loop, counted from the outermost.
    Local(usize),
    Now,
    Uuid,
    /// A whole expression, with the text that its errors quote.
    Written(Box<str>, Box<Term>),
    /// Text around `${…}`.
    Interpolate(Vec<Term>),
    List(Vec<Element>),
    Map(Vec<(Term, Element)>),
    /// `a[b]`, and `a.b` too.
    Index(Box<[Term; 2]>),
    Binary(Operator, Box<[Term; 2]>),
    /// `||` is decided by a true operand, and `&&` by a false one.
    Logic {
        decided_by: bool,
        operands: Box<[Term; 2]>,
    },
    Conditional(Box<[Term; 3]>),
    Call(&'static Function, Vec<Term>),
    Loop(Box<Loop>),
    Optional(Box<Optional>),
    HasValue(Box<Term>),
    /// `optional.value()`, or with a default `optional.orValue(default)`.
    Unwrap(Box<Term>, Option<Box<Term>>),
}

#[derive(Clone, Debug)]
pub struct Element {
    pub term: Term,
    /// Written with `?`: left out if it has no value.
    pub optional: bool,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub kind: LoopKind,
    pub items: Term,
    pub filter: Option<Term>,
    pub body: Term,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    All,
    Exists,
    ExistsOne,
    Map,
    SortBy,
}

/// A term that may have no value. Values cannot be optional, so where one is needed, none becomes null.
#[derive(Clone, Debug)]
pub enum Optional {
    None,
    Of(Term),
    OfNonZero(Term),
    /// `a[?b]` and `a.?b`.
    Index(Term, Term),
    Or(Term, Term),
    /// The second term sees the value of the first as a local.
    Then(Term, Term),
}

impl Term {
    pub fn as_constant(&self) -> Option<&Value> {
        if let Term::Constant(value) = self { Some(value) } else { None }
    }

    pub fn text(&self) -> &str {
        if let Term::Written(text, _) = self { text } else { "" }
    }

    /// A constant if all its elements are. One past a limit is left to fail when it is evaluated.
    pub fn list(elements: Vec<Element>) -> Term {
        let items: Option<Vec<Value>> = elements.iter().map(Element::constant).collect();
        items.and_then(|items| Value::list(items).ok()).map_or(Term::List(elements), Term::Constant)
    }

    /// Folds like [`Term::list`].
    pub fn map(entries: Vec<(Term, Element)>) -> Term {
        let constant = |(key, element): &(Term, Element)| {
            Some((key.as_constant()?.as_str()?.into(), element.constant()?))
        };
        let folded: Option<Vec<_>> = entries.iter().map(constant).collect();
        let has_every_key = |map: &Value| map.as_map().is_some_and(|map| map.len() == entries.len());
        let folded = folded.and_then(|entries| Value::map(entries).ok()).filter(has_every_key);
        folded.map_or(Term::Map(entries), Term::Constant)
    }
}

impl Element {
    fn constant(&self) -> Option<Value> {
        self.term.as_constant().filter(|_| !self.optional).cloned()
    }
}

impl From<Term> for Element {
    fn from(term: Term) -> Element {
        Element { term, optional: false }
    }
}

impl From<Optional> for Term {
    fn from(optional: Optional) -> Term {
        Term::Optional(Box::new(optional))
    }
}
