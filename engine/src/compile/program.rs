use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::names::VariableInfo;
use super::{Check, Fields, Registry, Setting, Variable, parse};
use crate::activity::{Activity, EventActivity, Workflow};
use crate::value::excerpt;
use crate::{Diagnostics, Node, Source, Value, grammar};

/// A checked definition, shared by all its instances.
pub struct Program {
    name: String,
    description: String,
    retention: Option<Duration>,
    input_schema: Option<jsonschema::Validator>,
    pub(crate) tree: Tree,
    pub(crate) layout_fingerprint: u32,
}

/// What the check builds.
#[derive(Default)]
pub(crate) struct Tree {
    /// In pre-order. Snapshots hold these positions, so they are part of the stored format: see `layout`.
    pub vertices: Vec<Vertex>,
    pub variables: Vec<VariableInfo>,
    pub outline: Vec<StepInfo>,
    /// Beside `outline`.
    pub steps: Vec<StepParts>,
    pub steps_by_id: BTreeMap<String, u32>,
}

/// Names an activity of a program, so that the one which holds it can schedule it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ActivityId(pub(crate) u32);

impl ActivityId {
    pub(crate) const WORKFLOW: ActivityId = ActivityId(0);
}

/// An activity in its place in the tree.
pub(crate) struct Vertex {
    pub activity: Box<dyn Activity>,
    /// What is subscribed to when an execution subscribes to this vertex.
    pub event: Option<Box<dyn EventActivity>>,
    pub role: Role,
    pub list: Option<ListKind>,
    pub step: u32,
    /// Whether no other vertex of its step holds it.
    pub is_outermost: bool,
    /// The first id past all that it holds.
    pub end: ActivityId,
    pub variables: Vec<Variable>,
    /// The outer variables that an `undo` reads. Its execution holds copies, after its own variables.
    pub captures: Vec<Variable>,
    /// The `meanwhile` around it, whose handlers may jump to it.
    pub meanwhile: Option<ActivityId>,
    /// Whether work that has gathered must commit before it starts.
    pub commits: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// What a step's kind compiles to.
    Step,
    /// With its key.
    Modifier(&'static str),
    /// A list, round or handler inside a step.
    Part,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ListKind {
    Plain,
    /// Of `if` or `switch`: `compensate` looks through it.
    Conditional,
    /// Of `meanwhile`: a jump from it keeps the records of the step.
    Handler,
    OnAbort,
    Finally,
    Undo,
}

impl Vertex {
    /// Whether it is never interrupted, and no fault leaves it.
    pub fn is_protected(&self) -> bool {
        matches!(self.list, Some(ListKind::OnAbort | ListKind::Finally | ListKind::Undo))
    }

    pub fn is_whole_step(&self) -> bool {
        self.is_outermost && self.role != Role::Part
    }
}

/// A step as people wrote it, or a part of one that holds steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepInfo {
    pub parent: Option<u32>,
    pub kind: String,
    pub label: String,
    pub id: Option<String>,
    pub line: u32,
}

pub(crate) struct StepParts {
    pub outermost: ActivityId,
    pub into: Option<Variable>,
    pub undo: Option<ActivityId>,
    /// From the `retry` of a `task`.
    pub max_deliveries: Option<Setting<usize>>,
    /// Whether it is a `call` with an `instance`.
    pub has_child_id: bool,
}

impl Program {
    pub fn compile(source: &Source, registry: &Registry) -> Result<Program, Diagnostics> {
        Program::compile_node(source, &source.parse()?, registry)
    }

    /// For a definition that is a part of `source`, as in a scenario file.
    pub fn compile_node(source: &Source, node: &Node, registry: &Registry) -> Result<Program, Diagnostics> {
        let mut check = Check::new(source, registry);
        let fields = check.fields(node, "a workflow", &grammar::list_names(grammar::list_workflow_keys()));
        let name = check.require(&fields, "name").and_then(|_| check.literal(&fields, "name", parse::word));
        let name = name.as_deref().unwrap_or_default().to_owned();
        check.require(&fields, "do");
        let description = check.literal(&fields, "description", parse::text).unwrap_or_default();
        let retention = check.literal(&fields, "retention", parse::duration);
        let input_schema = input_schema(&mut check, &fields);
        check.part("workflow", &name, node.span, |check| {
            check.vertex(Role::Part, |check| check.scope(|check| Box::new(Workflow::check(check, &fields))))
        });
        let tree = check.finish()?;
        let layout_fingerprint = tree.compute_layout_fingerprint();
        Ok(Program { name, description, retention, input_schema, tree, layout_fingerprint })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn description(&self) -> &str {
        &self.description
    }

    /// How long an ended instance is kept; `None` is for ever.
    pub fn retention(&self) -> Option<Duration> {
        self.retention
    }

    pub fn check_input(&self, input: &Value) -> Result<(), String> {
        let Some(schema) = &self.input_schema else { return Ok(()) };
        // Through its text, so that the input itself stays unparsed.
        let json: serde_json::Value =
            serde_json::from_str(&input.to_json()).map_err(|error| error.to_string())?;
        schema.validate(&json).map_err(|error| {
            let value = excerpt(&error.instance().to_string()).into_owned();
            let (path, name) = (error.instance_path(), &self.name);
            format!(
                "the input does not fit the `input_schema` of `{name}`: at `input{path}`, {}",
                error.masked_with(value)
            )
        })
    }

    /// The steps in the order written, each after the one that holds it. The workflow itself is the first.
    pub fn outline(&self) -> &[StepInfo] {
        &self.tree.outline
    }

    pub(crate) fn vertex(&self, id: ActivityId) -> &Vertex {
        &self.tree.vertices[id.0 as usize]
    }

    pub(crate) fn variable(&self, variable: Variable) -> &VariableInfo {
        &self.tree.variables[variable.0 as usize]
    }

    pub(crate) fn step(&self, step: u32) -> &StepParts {
        &self.tree.steps[step as usize]
    }

    /// Whether `inner` is `outer` or lies inside it.
    pub(crate) fn holds(&self, outer: ActivityId, inner: ActivityId) -> bool {
        (outer..self.vertex(outer).end).contains(&inner)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.name).finish()
    }
}

fn input_schema(check: &mut Check, fields: &Fields) -> Option<jsonschema::Validator> {
    check.literal(fields, "input_schema", |schema| {
        let json = serde_json::to_value(schema).map_err(|error| error.to_string())?;
        jsonschema::validator_for(&json).map_err(|error| format!("this is not a valid JSON Schema: {error}"))
    })
}
