//! The state of a check, and how it builds the tree.

use std::collections::BTreeMap;

use super::names::Names;
use super::program::{StepParts, Tree};
use super::{ActivityId, Enclosure, Fields, ListKind, Registry, Role, StepInfo, Variable, Vertex, parse};
use crate::activity::{Activity, Sequence};
use crate::limits::STEP_DEPTH;
use crate::source::did_you_mean;
use crate::value::excerpt;
use crate::{Diagnostic, Diagnostics, Node, NodeKind, Source, Span};

/// What an activity's `check` hook works with: it reads fields, declares variables and compiles the steps inside.
///
/// A method that finds an error records it and gives a stand-in, so that one check reports every error.
pub struct Check<'a> {
    source: &'a Source,
    pub(super) registry: &'a Registry,
    pub(super) diagnostics: Diagnostics,
    pub(super) tree: Tree,
    pub(super) names: Names,
    /// What the current step lies in, outermost first.
    pub(super) enclosures: Vec<Enclosure>,
    /// The loops and machines, which the handlers of their own `meanwhile` count as inside.
    pub(super) targets: BTreeMap<ActivityId, Enclosure>,
    /// Ids may be used before the step that has them.
    wanted_ids: Vec<(String, Span)>,
    /// How many steps hold the current one.
    pub(super) depth: usize,
    step: Option<u32>,
    vertex: Option<ActivityId>,
}

impl<'a> Check<'a> {
    pub(super) fn new(source: &'a Source, registry: &'a Registry) -> Check<'a> {
        Check {
            source,
            registry,
            diagnostics: Diagnostics::new(source),
            tree: Tree::default(),
            names: Names::new(),
            enclosures: Vec::new(),
            targets: BTreeMap::new(),
            wanted_ids: Vec::new(),
            depth: 0,
            step: None,
            vertex: None,
        }
    }

    pub(super) fn finish(mut self) -> Result<Tree, Diagnostics> {
        for (id, span) in std::mem::take(&mut self.wanted_ids) {
            if !self.tree.steps_by_id.contains_key(&id) {
                let help = self.suggest(&id, self.tree.steps_by_id.keys());
                self.error_with_help(span, format!("no step has the id `{id}`"), help);
            }
        }
        self.tree.variables = self.names.into_variables();
        self.diagnostics.finish(self.tree)
    }

    pub fn error(&mut self, span: Span, message: impl Into<String>) {
        self.diagnostics.error(span, message);
    }

    pub fn error_with_help(
        &mut self,
        span: Span,
        message: impl Into<String>,
        help: impl Into<Option<String>>,
    ) {
        self.diagnostics.push(Diagnostic::new(span, message).with_help(help));
    }

    /// Whether nothing at all is written, as after `return:`.
    pub(crate) fn is_blank(&self, node: &Node) -> bool {
        node.is_null()
            && !self
                .source
                .text()
                .get(node.span.range())
                .is_some_and(|text| text.eq_ignore_ascii_case("null") || text == "~")
    }

    pub(crate) fn suggest<T: AsRef<str>>(
        &self,
        word: &str,
        known: impl IntoIterator<Item = T>,
    ) -> Option<String> {
        if self.diagnostics.is_full() { None } else { did_you_mean(word, known) }
    }

    /// Compiles a list of steps, or one step, to run in order with variables of its own.
    pub fn steps(&mut self, node: &Node) -> ActivityId {
        self.list(ListKind::Plain, node)
    }

    /// Like [`Check::steps`], and declares the variable that `name` names for them. See `Context::schedule_with`.
    pub fn steps_with(&mut self, node: &Node, name: &Node) -> (ActivityId, Variable) {
        self.list_after(ListKind::Plain, node, |check| check.declare(name))
    }

    /// Compiles each step of a list by itself, as `parallel` does. What they declare is visible afterwards.
    pub fn each_step(&mut self, node: &Node) -> Vec<ActivityId> {
        match &node.kind {
            NodeKind::Null => Vec::new(),
            NodeKind::List(steps) => steps.iter().map(|step| self.step(step)).collect(),
            _ => vec![self.step(node)],
        }
    }

    pub(crate) fn list(&mut self, kind: ListKind, node: &Node) -> ActivityId {
        self.list_after(kind, node, |_| ()).0
    }

    /// A list whose first variables are those that `declare` declares.
    pub(crate) fn list_after<T>(
        &mut self,
        kind: ListKind,
        node: &Node,
        declare: impl FnOnce(&mut Self) -> T,
    ) -> (ActivityId, T) {
        let parent = self.open(Role::Part);
        let (declared, sequence) = self.scope(|check| (declare(check), Sequence::of(check, kind, node)));
        (self.close(Box::new(sequence), parent), declared)
    }

    /// A list that is an entry of the outline, such as `then`.
    pub(crate) fn named_list(&mut self, name: &str, kind: ListKind, node: &Node) -> ActivityId {
        self.part(name, "", node.span, |check| check.list(kind, node))
    }

    /// Adds an entry to the outline, and makes it the current step while `inside` runs.
    pub(crate) fn part<T>(
        &mut self,
        kind: &str,
        label: &str,
        span: Span,
        inside: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (kind, label, line) = (kind.into(), excerpt(label).into(), self.source.line(span));
        let parent = self.step.replace(self.tree.outline.len() as u32);
        self.tree.outline.push(StepInfo { parent, kind, label, id: None, line });
        self.tree.steps.push(StepParts {
            outermost: self.next_vertex(),
            into: None,
            undo: None,
            max_deliveries: None,
            has_child_id: false,
        });
        let result = inside(self);
        self.step = parent;
        result
    }

    pub(crate) fn vertex(
        &mut self,
        role: Role,
        build: impl FnOnce(&mut Self) -> Box<dyn Activity>,
    ) -> ActivityId {
        let parent = self.open(role);
        let activity = build(self);
        self.close(activity, parent)
    }

    /// Takes the next place in the tree, so that the children of its activity follow it. Gives the parent.
    pub(super) fn open(&mut self, role: Role) -> Option<ActivityId> {
        let (id, step) = (self.next_vertex(), self.step_number());
        let parent = self.vertex.replace(id);
        self.tree.vertices.push(Vertex {
            activity: Box::new(Sequence::default()),
            event: None,
            role,
            list: None,
            step,
            is_outermost: parent.is_none_or(|parent| self.tree.vertices[parent.0 as usize].step != step),
            end: id,
            variables: Vec::new(),
            captures: Vec::new(),
            meanwhile: None,
            commits: false,
        });
        parent
    }

    /// Puts `activity` in the place that was opened last.
    pub(super) fn close(&mut self, activity: Box<dyn Activity>, parent: Option<ActivityId>) -> ActivityId {
        let (id, end) = (self.current(), self.next_vertex());
        let vertex = self.vertex_mut(id);
        (vertex.activity, vertex.end) = (activity, end);
        self.vertex = parent;
        id
    }

    /// The check recurses, unlike the scheduler, and its stack must leave room for the deepest expression.
    pub(super) fn has_room_to_nest(&mut self, span: Span) -> bool {
        if self.depth >= STEP_DEPTH {
            self.error(span, format!("steps are nested deeper than the limit of {STEP_DEPTH}"));
        }
        self.depth < STEP_DEPTH
    }

    fn next_vertex(&self) -> ActivityId {
        ActivityId(self.tree.vertices.len() as u32)
    }

    fn step_number(&self) -> u32 {
        self.step.unwrap_or_default()
    }

    /// The activity that is being checked.
    pub(crate) fn current(&self) -> ActivityId {
        self.vertex.unwrap_or(ActivityId::WORKFLOW)
    }

    pub(crate) fn current_vertex(&mut self) -> &mut Vertex {
        self.vertex_mut(self.current())
    }

    pub(crate) fn vertex_mut(&mut self, id: ActivityId) -> &mut Vertex {
        &mut self.tree.vertices[id.0 as usize]
    }

    pub(crate) fn current_step(&mut self) -> &mut StepParts {
        let step = self.step_number();
        &mut self.tree.steps[step as usize]
    }

    pub(super) fn give_id(&mut self, fields: &Fields) {
        let Some(id) = self.literal(fields, "id", parse::word) else { return };
        let (step, span) = (self.step_number(), fields["id"].span);
        self.tree.outline[step as usize].id = Some(id.to_string());
        if let Some(first) = self.tree.steps_by_id.insert(id.to_string(), step) {
            let line = self.tree.outline[first as usize].line;
            self.error(
                span,
                format!("the `id` `{id}` must be unique, but the step on line {line} has it too"),
            );
        }
    }

    pub(crate) fn want_id(&mut self, id: &str, span: Span) {
        self.wanted_ids.push((id.into(), span));
    }
}
