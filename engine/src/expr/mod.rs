//! Expressions in CEL, and values with `${…}` in their texts.
//!
//! The `cel` crate parses. Its tree is lowered to [`term::Term`], with names resolved, and evaluated directly over
//! [`Value`]. So reading a variable converts nothing, maps keep their order, and all work is metered.

mod evaluate;
mod failure;
mod functions;
mod lower;
mod meter;
mod operators;
mod template;
mod term;
#[cfg(test)]
mod tests;

use std::ops::Deref;

use crate::source::{Diagnostics, Node};
use crate::time::Time;
use crate::value::Value;
pub use failure::ExprError;
pub use lower::is_variable_name;
use template::Reading;
use term::Term;

/// The variables that are visible where an expression is written. A slot, `S`, is the caller's way to find one again.
pub trait Scope<S> {
    fn lookup(&self, name: &str) -> Option<S>;

    /// Every visible name, to suggest one for a slip.
    fn names(&self) -> Vec<String>;

    /// Help for a name that `lookup` does not find, if there is something better to say than a suggestion.
    fn explain(&self, _name: &str) -> Option<String> {
        None
    }
}

/// All that an evaluation learns of the world.
pub trait Environment<S> {
    fn get(&self, slot: S) -> Value;

    fn now(&self) -> Time;

    /// Fresh bits for each call of `uuid()`, which shows them as a version 4 UUID.
    fn uuid(&mut self) -> u128;

    /// Told after each evaluation how much work it took. `n + 1` is 4 steps.
    fn spent(&mut self, _steps: usize) {}
}

/// A value with `${…}` in any of its texts.
#[derive(Clone, Debug)]
pub struct Template<S> {
    term: Term,
    reads: Vec<S>,
}

impl<S: Copy> Template<S> {
    /// For names, log lines and the like. Gives `None` after adding at least one error to `diagnostics`.
    pub fn compile(node: &Node, scope: &dyn Scope<S>, diagnostics: &mut Diagnostics) -> Option<Template<S>> {
        template::compile(node, Reading::Text, scope, diagnostics)
    }

    /// For data. Also refuses text such as `n + 1`, whose `${}` was probably forgotten.
    pub fn compile_data(
        node: &Node,
        scope: &dyn Scope<S>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Template<S>> {
        template::compile(node, Reading::Data, scope, diagnostics)
    }

    /// The value, if it is made of literals alone.
    pub fn as_constant(&self) -> Option<&Value> {
        self.term.as_constant()
    }

    /// The variables that it may read, each once.
    pub fn reads(&self) -> &[S] {
        &self.reads
    }

    pub fn evaluate(&self, environment: &mut dyn Environment<S>) -> Result<Value, ExprError> {
        match &self.term {
            Term::Constant(value) => Ok(value.clone()),
            term => evaluate::run(term, &self.reads, environment),
        }
    }
}

impl<S> From<Value> for Template<S> {
    fn from(value: Value) -> Template<S> {
        Template { term: Term::Constant(value), reads: Vec::new() }
    }
}

/// CEL with or without `${}`. It has the methods of a [`Template`].
#[derive(Clone, Debug)]
pub struct Expression<S>(Template<S>);

impl<S: Copy> Expression<S> {
    /// For `in` and `collect`. A list, a map or text around `${…}` is read as a template.
    pub fn compile(
        node: &Node,
        scope: &dyn Scope<S>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Expression<S>> {
        template::compile(node, Reading::Expression, scope, diagnostics).map(Expression)
    }

    /// For `if`, `while`, `when` and `until`. Also refuses what can never give a boolean.
    pub fn compile_condition(
        node: &Node,
        scope: &dyn Scope<S>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Expression<S>> {
        template::compile(node, Reading::Condition, scope, diagnostics).map(Expression)
    }

    /// Evaluates a condition.
    pub fn test(&self, environment: &mut dyn Environment<S>) -> Result<bool, ExprError> {
        let value = self.evaluate(environment)?;
        value.as_bool().ok_or_else(|| ExprError::not_a_condition(self.term.text(), &value))
    }
}

impl<S> Deref for Expression<S> {
    type Target = Template<S>;

    fn deref(&self) -> &Template<S> {
        &self.0
    }
}

impl<S> From<Expression<S>> for Template<S> {
    fn from(expression: Expression<S>) -> Template<S> {
        expression.0
    }
}
