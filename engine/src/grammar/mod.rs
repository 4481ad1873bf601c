//! A typed description of the workflow language. The compiler takes its keys from it, and the JSON Schema is generated
//! from it. `activity::kinds` ties the keys to their activities.

pub mod keys;
mod schema;

pub use self::schema::json_schema;
use crate::activity::{Activity, ActivityId, Check, EventActivity, Fields, MODIFIERS};

pub struct Key {
    pub name: &'static str,
    pub value_type: ValueType,
    pub description: &'static str,
}

/// What may be written under a key. Any text may also be computed with `${}`.
pub enum ValueType {
    Any,
    Null,
    Flag,
    Text,
    OptionalText,
    /// A text, or a list of them.
    Texts,
    OneOf(&'static [&'static str]),
    /// A text or a number.
    Id,
    /// A text, a number or a boolean.
    Scalar,
    List,
    Count {
        min: u32,
    },
    Factor,
    Concurrency,
    Condition,
    Duration,
    Schema,
    Variable,
    Variables,
    Steps,
    Cases,
    Handlers,
    Branches,
    States,
    Retry,
}

/// A kind of step, such as `task`.
pub struct Kind {
    pub key: Key,
    pub fields: &'static [Key],
    /// The step needs one field of each group. The activity's check reports one that is missing.
    pub required: &'static [&'static [Key]],
    /// Whether its key alone is a step, as in `- break`.
    pub is_bare_allowed: bool,
    pub build: Build,
}

pub enum Build {
    Step(fn(&mut Check, &Fields) -> Box<dyn Activity>),
    Event(fn(&mut Check, &Fields) -> Box<dyn EventActivity>),
    /// The registry has it.
    Custom,
}

/// A key that wraps a step, such as `retry`.
pub struct Modifier {
    pub key: Key,
    pub on_workflow: bool,
    pub in_transaction: bool,
    pub build: fn(&mut Check, &Fields, ActivityId) -> Box<dyn Activity>,
}

impl Kind {
    pub const fn new(key: Key, fields: &'static [Key], build: Build) -> Kind {
        Kind { key, fields, required: &[], is_bare_allowed: false, build }
    }

    pub const fn require(self, required: &'static [&'static [Key]]) -> Kind {
        Kind { required, ..self }
    }

    pub const fn allow_bare(self) -> Kind {
        Kind { is_bare_allowed: true, ..self }
    }

    pub fn is_step(&self) -> bool {
        self.key.name != keys::EVERY.name
    }

    pub fn is_branch(&self) -> bool {
        !matches!(self.build, Build::Step(_))
    }

    pub fn list_keys(&self) -> impl Iterator<Item = &Key> {
        [&self.key].into_iter().chain(self.fields)
    }
}

pub fn list_workflow_keys() -> impl Iterator<Item = &'static Key> {
    let modifiers = MODIFIERS.iter().filter(|modifier| modifier.on_workflow);
    keys::WORKFLOW_KEYS.iter().chain(modifiers.map(|modifier| &modifier.key))
}

/// The keys that a step of any kind may have.
pub fn list_common_step_keys() -> impl Iterator<Item = &'static Key> {
    MODIFIERS.iter().map(|modifier| &modifier.key).chain([&keys::ID])
}

pub fn list_names<'a>(keys: impl IntoIterator<Item = &'a Key>) -> Vec<&'static str> {
    keys.into_iter().map(|key| key.name).collect()
}
