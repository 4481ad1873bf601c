//! Evaluates a term. The recursion is as deep as the term, which the check has limited.

use super::failure::{ExprError, Failure, Outcome};
use super::functions::{self, Function};
use super::meter::{Meter, check_size};
use super::term::{Element, Loop, LoopKind, Optional, Term};
use super::{Environment, operators};
use crate::value::Value;

pub fn run<S: Copy>(
    term: &Term,
    reads: &[S],
    environment: &mut dyn Environment<S>,
) -> Result<Value, ExprError> {
    let mut evaluator =
        Evaluator { reads, environment, meter: Meter::default(), locals: Vec::new(), written: "" };
    let outcome = evaluator.value(term);
    evaluator.environment.spent(evaluator.meter.spent());
    outcome.map_err(|failure| failure.report(evaluator.written))
}

struct Evaluator<'a, S> {
    reads: &'a [S],
    environment: &'a mut dyn Environment<S>,
    meter: Meter,
    locals: Vec<Value>,
    /// The expression that was begun last, for an error to quote.
    written: &'a str,
}

impl<'a, S: Copy> Evaluator<'a, S> {
    fn value(&mut self, term: &'a Term) -> Outcome {
        self.meter.steps(1)?;
        match term {
            Term::Constant(value) => Ok(value.clone()),
            Term::Variable(position) => Ok(self.environment.get(self.reads[*position])),
            Term::Local(position) => Ok(self.locals[*position].clone()),
            Term::Now => {
                self.environment.now().timestamp().map(Value::Timestamp).ok_or_else(Failure::overflow)
            }
            Term::Uuid => self.uuid(),
            Term::Interpolate(parts) => self.interpolate(parts),
            Term::List(elements) => self.list(elements),
            Term::Map(entries) => self.map(entries),
            Term::Index(pair) => self.pair(pair).and_then(|(a, b)| operators::index(&mut self.meter, &a, &b)),
            Term::Binary(operator, pair) => {
                self.pair(pair).and_then(|(a, b)| operator.apply(&mut self.meter, &a, &b))
            }
            Term::Logic { decided_by, operands } => self.decide(*decided_by, operands.iter(), Self::boolean),
            Term::Conditional(terms) => self.branch(terms).and_then(|branch| self.value(branch)),
            Term::Call(function, arguments) => self.call(function, arguments),
            Term::Loop(each) => self.run_loop(each),
            Term::Written(text, term) => {
                self.written = text;
                self.value(term)
            }
            Term::Optional(_) => self.maybe(term).map(Option::unwrap_or_default),
            Term::HasValue(term) => self.maybe(term).map(|value| Value::Bool(value.is_some())),
            Term::Unwrap(term, default) => self.unwrap(term, default.as_deref()),
        }
    }

    /// Evaluates a term where an optional is expected. Null stands for an optional that was stored without a value.
    fn maybe(&mut self, term: &'a Term) -> Outcome<Option<Value>> {
        match term {
            Term::Optional(optional) => self.meter.steps(1).and_then(|()| self.optional(optional)),
            Term::Conditional(terms) => self.branch(terms).and_then(|branch| self.maybe(branch)),
            _ => Ok(Some(self.value(term)?).filter(|value| !value.is_null())),
        }
    }

    fn optional(&mut self, optional: &'a Optional) -> Outcome<Option<Value>> {
        match optional {
            Optional::None => Ok(None),
            Optional::Of(term) => self.value(term).map(Some),
            Optional::OfNonZero(term) => Ok(Some(self.value(term)?).filter(|value| !is_zero(value))),
            Optional::Index(container, index) => {
                let (container, index) = (self.value(container)?, self.value(index)?);
                operators::find(&mut self.meter, &container, &index)
            }
            Optional::Or(first, second) => {
                self.maybe(first)?.map_or_else(|| self.maybe(second), |value| Ok(Some(value)))
            }
            Optional::Then(first, then) => {
                self.maybe(first)?.map_or(Ok(None), |value| self.with_local(value, |this| this.maybe(then)))
            }
        }
    }

    fn unwrap(&mut self, term: &'a Term, default: Option<&'a Term>) -> Outcome {
        match (self.maybe(term)?, default) {
            (Some(value), _) => Ok(value),
            (None, Some(default)) => self.value(default),
            (None, None) => Err(Failure::invalid("the optional has no value")),
        }
    }

    fn pair(&mut self, [a, b]: &'a [Term; 2]) -> Outcome<(Value, Value)> {
        Ok((self.value(a)?, self.value(b)?))
    }

    fn boolean(&mut self, term: &'a Term) -> Outcome<bool> {
        let value = self.value(term)?;
        value.as_bool().ok_or_else(|| Failure::invalid(format!("expected a boolean, not {}", value.kind())))
    }

    fn branch(&mut self, [condition, then, otherwise]: &'a [Term; 3]) -> Outcome<&'a Term> {
        Ok(if self.boolean(condition)? { then } else { otherwise })
    }

    /// CEL's logic commutes: an operand that decides the result hides the errors of the others. A limit stays fatal.
    fn decide<T>(
        &mut self,
        decided_by: bool,
        operands: impl Iterator<Item = T>,
        test: impl Fn(&mut Self, T) -> Outcome<bool>,
    ) -> Outcome {
        let mut undecided = Ok(Value::Bool(!decided_by));
        for operand in operands {
            match test(self, operand) {
                Ok(result) if result == decided_by => return Ok(Value::Bool(decided_by)),
                Ok(_) => {}
                Err(limit @ Failure::Limit(_)) => return Err(limit),
                Err(failure) => {
                    self.meter.steps(10)?;
                    undecided = undecided.and(Err(failure));
                }
            }
        }
        undecided
    }

    fn uuid(&mut self) -> Outcome {
        self.meter.steps(4)?;
        Ok(uuid::Builder::from_random_bytes(self.environment.uuid().to_be_bytes())
            .into_uuid()
            .to_string()
            .into())
    }

    fn interpolate(&mut self, parts: &'a [Term]) -> Outcome {
        let mut text = String::new();
        for part in parts {
            let value = self.value(part)?;
            self.meter.append(&mut text, &value)?;
        }
        Ok(Value::text(&text)?)
    }

    fn element(&mut self, element: &'a Element) -> Outcome<Option<Value>> {
        if element.optional { self.maybe(&element.term) } else { self.value(&element.term).map(Some) }
    }

    fn list(&mut self, elements: &'a [Element]) -> Outcome {
        self.meter.steps(2)?;
        let mut items = Vec::with_capacity(elements.len());
        for element in elements {
            items.extend(self.element(element)?);
        }
        Ok(Value::list(items)?)
    }

    fn map(&mut self, terms: &'a [(Term, Element)]) -> Outcome {
        self.meter.steps(2)?;
        let mut entries = Vec::with_capacity(terms.len());
        for (key, element) in terms {
            let key = self.value(key)?;
            let key = operators::key(&mut self.meter, &key)?;
            entries.extend(self.element(element)?.map(|value| (key, value)));
        }
        let count = entries.len();
        let map = Value::map(entries)?;
        if map.as_map().is_some_and(|map| map.len() < count) {
            return Err(Failure::invalid("the map has the same key twice"));
        }
        Ok(map)
    }

    fn call(&mut self, function: &Function, terms: &'a [Term]) -> Outcome {
        let arguments: Vec<Value> = terms.iter().map(|term| self.value(term)).collect::<Outcome<_>>()?;
        let result = function.call(&mut self.meter, &arguments)?;
        // Text that was short enough to build may be too long with its escapes.
        check_size(result.size()).map(|()| result)
    }

    fn with_local<T>(&mut self, value: Value, run: impl FnOnce(&mut Self) -> T) -> T {
        self.locals.push(value);
        let result = run(self);
        self.locals.pop();
        result
    }

    fn run_loop(&mut self, each: &'a Loop) -> Outcome {
        let collection = self.value(&each.items)?;
        let items: Box<dyn Iterator<Item = Value>> = match &collection {
            Value::List(list) => Box::new(list.iter().cloned()),
            Value::Map(map) => {
                self.meter.bytes(map.key_bytes())?;
                Box::new(map.iter().map(|(key, _)| key.clone().into()))
            }
            other => return Err(Failure::invalid(format!("expected a list or a map, not {}", other.kind()))),
        };
        let test = |this: &mut Self, item: Value| this.with_local(item, |this| this.boolean(&each.body));
        match each.kind {
            LoopKind::All => self.decide(false, items, test),
            LoopKind::Exists => self.decide(true, items, test),
            LoopKind::ExistsOne => {
                let count: Outcome<usize> = items.map(|item| test(self, item).map(usize::from)).sum();
                Ok(Value::Bool(count? == 1))
            }
            LoopKind::Map => Ok(Value::list(self.collect(each, items)?)?),
            LoopKind::SortBy => {
                let items: Vec<Value> = items.collect();
                self.meter.steps(items.len())?;
                let keys = self.collect(each, items.iter().cloned())?;
                functions::sort_by_keys(&mut self.meter, &items, &keys)
            }
        }
    }

    fn collect(&mut self, each: &'a Loop, items: impl Iterator<Item = Value>) -> Outcome<Vec<Value>> {
        let (mut results, mut size) = (Vec::new(), 0);
        for item in items {
            let result = self.with_local(item, |this| match &each.filter {
                Some(filter) if !this.boolean(filter)? => Ok(None),
                _ => this.value(&each.body).map(Some),
            })?;
            if let Some(result) = result {
                size += result.size() + 1;
                check_size(size)?;
                results.push(result);
            }
        }
        Ok(results)
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) | Value::Int(0) => true,
        Value::Decimal(decimal) => decimal.to_int() == Some(0),
        Value::Text(text, _) => text.is_empty(),
        Value::List(list) => list.is_empty(),
        Value::Map(map) => map.is_empty(),
        Value::Duration(duration) => duration.is_zero(),
        _ => false,
    }
}
