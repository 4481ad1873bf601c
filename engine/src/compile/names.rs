//! Which variables are visible where, and the expressions that read them.

use std::collections::{BTreeMap, BTreeSet};

use super::{ActivityId, Check, Enclosure};
use crate::activity::{Expression, Template};
use crate::expr::{Scope, is_variable_name};
use crate::value::excerpt;
use crate::{Node, Span, Value};

/// A variable, resolved when the definition is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variable(pub(crate) u32);

impl Variable {
    pub(crate) const INPUT: Variable = Variable(0);
    pub(crate) const INSTANCE: Variable = Variable(1);

    pub(crate) fn is_built_in(self) -> bool {
        self <= Variable::INSTANCE
    }
}

pub(crate) struct VariableInfo {
    pub name: String,
    /// The activity whose executions hold it, and where.
    pub holder: ActivityId,
    pub index: usize,
    pub is_read_only: bool,
}

impl VariableInfo {
    /// The engine's own variables have names that no expression can spell.
    pub fn is_hidden(&self) -> bool {
        self.name.starts_with('<')
    }
}

pub(super) struct Names {
    variables: Vec<VariableInfo>,
    /// For each name ever declared, the visible variables that have it, innermost last.
    visible: BTreeMap<String, Vec<Variable>>,
    blocks: Vec<Block>,
    /// The names that the `let` or `vars` being checked is about to declare.
    upcoming: BTreeSet<String>,
}

struct Block {
    holder: ActivityId,
    declared: Vec<Variable>,
}

impl Names {
    pub fn new() -> Names {
        let (variables, visible) = Default::default();
        let mut names = Names { variables, visible, blocks: Vec::new(), upcoming: BTreeSet::new() };
        for name in ["input", "instance"] {
            names.add(VariableInfo {
                name: name.into(),
                holder: ActivityId::WORKFLOW,
                index: 0,
                is_read_only: true,
            });
        }
        names
    }

    pub fn into_variables(self) -> Vec<VariableInfo> {
        self.variables
    }

    fn add(&mut self, info: VariableInfo) -> Variable {
        let variable = Variable(self.variables.len() as u32);
        self.visible.entry(info.name.clone()).or_default().push(variable);
        self.variables.push(info);
        if let Some(block) = self.blocks.last_mut() {
            block.declared.push(variable);
        }
        variable
    }

    fn info(&self, variable: Variable) -> &VariableInfo {
        &self.variables[variable.0 as usize]
    }
}

impl Scope<Variable> for Names {
    fn lookup(&self, name: &str) -> Option<Variable> {
        self.visible.get(name)?.last().copied()
    }

    fn names(&self) -> Vec<String> {
        let shown = self.visible.values().filter_map(|variables| Some(self.info(*variables.last()?)));
        shown.filter(|info| !info.is_hidden()).map(|info| info.name.clone()).collect()
    }

    fn explain(&self, name: &str) -> Option<String> {
        if self.upcoming.contains(name) {
            Some(format!(
                "the entries of one `let` or `vars` cannot read each other: declare `{name}` in an earlier `let`"
            ))
        } else if self.visible.contains_key(name) {
            Some(format!(
                "`{name}` belongs to a list that does not enclose this: declare it further out with `let`"
            ))
        } else {
            None
        }
    }
}

impl Check<'_> {
    /// A value with `${…}` in its texts, such as a log line.
    pub fn template(&mut self, node: &Node) -> Template {
        let template = Template::compile(node, &self.names, &mut self.diagnostics);
        self.noted(template)
    }

    /// Like [`Check::template`], and refuses plain text such as `n + 1`, whose `${}` was probably forgotten.
    pub fn data(&mut self, node: &Node) -> Template {
        let template = Template::compile_data(node, &self.names, &mut self.diagnostics);
        self.noted(template)
    }

    /// CEL with or without `${}`.
    pub fn expression(&mut self, node: &Node) -> Template {
        let expression = Expression::compile(node, &self.names, &mut self.diagnostics);
        self.noted(expression.map(Template::from))
    }

    /// CEL with or without `${}` that must give a boolean. See `Context::test`.
    pub fn condition(&mut self, node: &Node) -> Template {
        let condition = Expression::compile_condition(node, &self.names, &mut self.diagnostics);
        self.noted(condition.map(Template::from))
    }

    fn noted(&mut self, template: Option<Template>) -> Template {
        let template = template.unwrap_or_else(|| Value::Null.into());
        template.reads().iter().for_each(|variable| self.note_read(*variable));
        template
    }

    /// What is declared inside belongs to the current activity, and is visible only inside.
    pub(crate) fn scope<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.names.blocks.push(Block { holder: self.current(), declared: Vec::new() });
        let result = inside(self);
        let Names { blocks, visible, variables, .. } = &mut self.names;
        for variable in blocks.pop().into_iter().flat_map(|block| block.declared) {
            visible.get_mut(&variables[variable.0 as usize].name).and_then(Vec::pop);
        }
        result
    }

    pub(crate) fn declared_in_scope(&self) -> Vec<Variable> {
        self.names.blocks.last().map(|block| block.declared.clone()).unwrap_or_default()
    }

    pub(crate) fn next_variable(&self) -> Variable {
        Variable(self.names.variables.len() as u32)
    }

    pub(crate) fn lookup(&self, name: &str) -> Option<Variable> {
        self.names.lookup(name)
    }

    pub(crate) fn before_declaring<T>(
        &mut self,
        names: BTreeSet<String>,
        inside: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.names.upcoming = names;
        let result = inside(self);
        self.names.upcoming.clear();
        result
    }

    /// Declares the variable that `name` names, for the rest of the enclosing list.
    pub fn declare(&mut self, name: &Node) -> Variable {
        match name.as_str() {
            Some(text) => self.declare_name(text, name.span),
            None => {
                self.error(name.span, format!("expected a variable's name, not {}", name.describe()));
                self.declare_hiding("<invalid>")
            }
        }
    }

    pub(crate) fn declare_name(&mut self, name: &str, span: Span) -> Variable {
        if !is_variable_name(name) {
            let help = "use letters, digits and `_`, with no `${}`, and no word that CEL reserves".to_owned();
            self.error_with_help(span, format!("`{}` cannot be a variable's name", excerpt(name)), help);
        } else if let Some(visible) = self.lookup(name) {
            let help = (!self.names.info(visible).is_read_only)
                .then(|| "assign to it with `set`, or rename one".into());
            self.error_with_help(
                span,
                format!("`{name}` is already visible, so it cannot be declared again"),
                help,
            );
        }
        self.add_variable(name, false)
    }

    /// Declares a variable that only the engine writes. It hides any other of its name.
    pub(crate) fn declare_hiding(&mut self, name: &str) -> Variable {
        self.add_variable(name, true)
    }

    fn add_variable(&mut self, name: &str, is_read_only: bool) -> Variable {
        let holder = self.names.blocks.last().map_or(ActivityId::WORKFLOW, |block| block.holder);
        let index = self.vertex_mut(holder).variables.len();
        let variable = self.names.add(VariableInfo { name: name.into(), holder, index, is_read_only });
        self.vertex_mut(holder).variables.push(variable);
        variable
    }

    /// The visible variable that `key` assigns to.
    pub(crate) fn assignable(&mut self, key: &str, name: &str, span: Span) -> Option<Variable> {
        let Some(variable) = self.lookup(name) else {
            let help = self.names.explain(name).or_else(|| {
                let known = if self.diagnostics.is_full() { Vec::new() } else { self.names.names() };
                self.suggest(name, known).or_else(|| Some("declare it first, with `let` or `vars`".into()))
            });
            self.error_with_help(
                span,
                format!("`{key}` assigns to `{name}`, which is not visible here"),
                help,
            );
            return None;
        };
        if self.names.info(variable).is_read_only {
            self.error(span, format!("`{key}` cannot assign to `{name}`, which is read-only"));
        } else if self
            .enclosures()
            .any(|it| matches!(it, Enclosure::Undo { first_own, .. } if variable < *first_own))
        {
            let help =
                "an `undo` sees copies of outer variables, as they were when its step completed".to_owned();
            self.error_with_help(
                span,
                format!("an `undo` cannot assign to the outer variable `{name}`"),
                help,
            );
        }
        Some(variable)
    }

    /// The variable of an `into`: the visible one of that name, or else a new one.
    pub(crate) fn destination(&mut self, node: &Node) -> Variable {
        let visible = node.as_str().filter(|name| self.lookup(name).is_some());
        let Some((name, variable)) =
            visible.and_then(|name| Some((name, self.assignable("into", name, node.span)?)))
        else {
            return self.declare(node);
        };
        if self
            .enclosures()
            .any(|it| matches!(it, Enclosure::ConcurrentRound { first_own } if variable < *first_own))
        {
            let message = format!(
                "`into` names `{name}` from outside the round, in a `for` whose `concurrency` is not 1"
            );
            let help =
                "rounds would overwrite each other: use a new name, and gather it with `collect`".to_owned();
            self.error_with_help(node.span, message, help);
        }
        variable
    }
}
