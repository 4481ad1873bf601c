//! The functions that expressions can call. Each pays the meter before it works or allocates.

mod collections;
mod conversions;
mod numbers;
mod patterns;
mod stock;
mod text;

use std::ops::RangeInclusive;

use super::failure::{Failure, Outcome};
use super::meter::Meter;
use crate::value::Value;
pub use collections::{TAIL, sort_by_keys};
pub use conversions::TYPE_NAMES;
pub use numbers::NEGATE;

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    /// How a call is written, for help.
    pub usage: &'static str,
    /// How many arguments it takes, counting the one before the dot.
    pub arity: RangeInclusive<usize>,
    body: Body,
}

#[derive(Debug)]
enum Body {
    Own(fn(&mut Meter, &[Value]) -> Outcome),
    /// Left to the `cel` crate.
    Stock,
}

impl Function {
    const fn new(
        name: &'static str,
        usage: &'static str,
        arity: RangeInclusive<usize>,
        body: fn(&mut Meter, &[Value]) -> Outcome,
    ) -> Function {
        Function { name, usage, arity, body: Body::Own(body) }
    }

    pub fn call(&self, meter: &mut Meter, arguments: &[Value]) -> Outcome {
        let outcome = match self.body {
            Body::Own(body) => body(meter, arguments),
            Body::Stock => stock::call(meter, self.name, arguments),
        };
        outcome.map_err(|failure| failure.calling(self.name, arguments))
    }
}

pub static NOT: Function = Function::new("!", "!boolean", 1..=1, |_, arguments| {
    arguments[0].as_bool().map(|bool| Value::Bool(!bool)).ok_or(Failure::Types)
});

pub fn all() -> impl Iterator<Item = &'static Function> {
    [collections::ALL, conversions::ALL, numbers::ALL, patterns::ALL, stock::ALL, text::ALL]
        .into_iter()
        .flatten()
}

pub fn named(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}

fn int(count: usize) -> Value {
    Value::Int(count as i64)
}
