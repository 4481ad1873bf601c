//! Reads a step or an event branch: finds its kind, checks its keys, and wraps it in its modifiers.

use super::registry::CustomCheck;
use super::{ActivityId, Check, Fields, ListKind, Role, parse};
use crate::activity::{Activity, Await, Branch, EventActivity, KINDS, MODIFIERS, Sequence};
use crate::grammar::keys::BRANCH_KEYS;
use crate::grammar::{Build, Key, Kind, Modifier, list_common_step_keys, list_names};
use crate::source::nearest;
use crate::value::excerpt;
use crate::{Node, NodeKind, Span};

enum Built {
    Step(Box<dyn Activity>),
    Event(Box<dyn EventActivity>),
    Invalid,
}

impl Check<'_> {
    pub(super) fn step(&mut self, node: &Node) -> ActivityId {
        let kind = self.kind_of(node, "step", Kind::is_step);
        let Some(kind) = kind.filter(|_| self.has_room_to_nest(node.span)) else {
            return self.vertex(Role::Step, |_| Box::new(Sequence::default()));
        };
        let fields = self.fields_of(kind, node, "step", list_common_step_keys());
        let implied = (kind.key.name == "task" && !self.in_transaction()).then_some("retry");
        self.depth += 1;
        let step = self.part(kind.key.name, &label(kind, &fields), node.span, |check| {
            check.give_id(&fields);
            check
                .wrapped(&fields, implied, &|check| check.vertex(Role::Step, |it| it.activity(kind, &fields)))
        });
        self.depth -= 1;
        step
    }

    /// Compiles `body` inside the modifiers that are written or implied.
    pub(crate) fn wrapped(
        &mut self,
        fields: &Fields,
        implied: Option<&str>,
        body: &dyn Fn(&mut Check) -> ActivityId,
    ) -> ActivityId {
        let applies = |it: &&Modifier| fields.get(it.key.name).is_some() || implied == Some(it.key.name);
        let outermost_first = MODIFIERS.iter().rev().filter(applies);
        let opened: Vec<_> = outermost_first
            .map(|modifier| (modifier, self.open(Role::Modifier(modifier.key.name))))
            .collect();
        let mut inner = body(self);
        for (modifier, parent) in opened.into_iter().rev() {
            if !modifier.in_transaction {
                self.forbid_in_transaction(modifier.key.name, fields.span_of(modifier.key.name));
            }
            let activity = (modifier.build)(self, fields, inner);
            inner = self.close(activity, parent);
        }
        inner
    }

    fn activity(&mut self, kind: &Kind, fields: &Fields) -> Box<dyn Activity> {
        let activity: Box<dyn Activity> = match self.build(kind, fields) {
            Built::Step(activity) => activity,
            Built::Event(event) => {
                self.waits(kind.key.name, fields.span_of(kind.key.name));
                self.current_vertex().event = Some(event);
                Box::new(Await::check(self, kind.key.name))
            }
            Built::Invalid => Box::new(Sequence::default()),
        };
        self.current_step().into = fields.get("into").map(|name| self.destination(name));
        activity
    }

    /// The event branches under `key`. `lists` is what their handlers are.
    pub(crate) fn branches(&mut self, fields: &Fields, key: &str, lists: ListKind) -> Vec<Branch> {
        self.few_items(fields, key).iter().filter_map(|node| self.branch(node, lists)).collect()
    }

    fn branch(&mut self, node: &Node, list: ListKind) -> Option<Branch> {
        let kind = self.kind_of(node, "event branch", Kind::is_branch)?;
        let fields = self.fields_of(kind, node, "branch", BRANCH_KEYS.iter());
        self.part("branch", &format!("{} {}", kind.key.name, label(kind, &fields)), node.span, |check| {
            check.give_id(&fields);
            match check.build(kind, &fields) {
                Built::Event(event) => {
                    return Some(Branch::check(check, kind.key.name, &fields, list, event));
                }
                Built::Step(_) => {
                    let name = label(kind, &fields);
                    check.error(
                        fields["use"].span,
                        format!("`{name}` is no event activity, so it cannot be a branch"),
                    );
                }
                Built::Invalid => {}
            }
            None
        })
    }

    fn build(&mut self, kind: &Kind, fields: &Fields) -> Built {
        match kind.build {
            Build::Step(build) => Built::Step(build(self, fields)),
            Build::Event(build) => Built::Event(build(self, fields)),
            Build::Custom => {
                let error_count = self.diagnostics.len();
                let built = self.build_custom(fields).unwrap_or(Built::Invalid);
                self.diagnostics.lacks_extension |= self.diagnostics.len() > error_count;
                built
            }
        }
    }

    fn build_custom(&mut self, step: &Fields) -> Option<Built> {
        let name = self.require(step, "use").and_then(|_| self.literal(step, "use", parse::word))?;
        let activities = &self.registry.activities;
        let Some(custom) = activities.get(&*name) else {
            let help = self.suggest(&name, activities.keys());
            self.error_with_help(
                step["use"].span,
                format!("`use`: no activity `{name}` is registered"),
                help,
            );
            return None;
        };
        let keys: Vec<&str> = custom.keys.iter().copied().filter(|key| *key != "steps").collect();
        let mut fields = self.fields(&step["with"], &format!("the `with` of `{name}`"), &keys);
        (fields.what, fields.span, fields.is_custom) = (format!("the activity `{name}`"), step.span, true);
        if let Some(steps) = step.entries.iter().find(|entry| entry.key == "steps") {
            if !custom.keys.contains(&"steps") {
                self.error(steps.key_span, format!("the activity `{name}` takes no `steps`"));
            }
            fields.entries.push(steps);
        }
        Some(match &custom.check {
            CustomCheck::Step(check) => Built::Step(check(self, &fields)),
            CustomCheck::Event(check) => Built::Event(check(self, &fields)),
        })
    }

    fn fields_of<'n>(
        &mut self,
        kind: &'static Kind,
        node: &'n Node,
        noun: &str,
        further: impl Iterator<Item = &'static Key>,
    ) -> Fields<'n> {
        let what = format!("this `{}` {noun}", kind.key.name);
        if node.as_map().is_none() {
            return Fields { what, span: node.span, entries: Vec::new(), is_custom: false };
        }
        self.fields(node, &what, &list_names(kind.list_keys().chain(further)))
    }

    /// `noun` is "step" or "event branch", and `fits` says which kinds that can be.
    fn kind_of(&mut self, node: &Node, noun: &str, fits: fn(&Kind) -> bool) -> Option<&'static Kind> {
        let keys: Vec<(&str, Span)> = match &node.kind {
            NodeKind::Text { text, .. } => vec![(text, node.span)],
            NodeKind::Map(entries) => entries.iter().map(|entry| (&*entry.key, entry.key_span)).collect(),
            _ => {
                self.error(node.span, format!("this {noun} must be a map, not {}", node.describe()));
                return None;
            }
        };
        let find = |key: &str| KINDS.iter().find(|kind| kind.key.name == key && fits(kind));
        // `do` is a field of other kinds, so it is the kind only when there is no other.
        let others = keys.iter().filter(|(key, _)| *key != "do");
        let mut kinds = others.filter_map(|(key, span)| Some((find(key)?, *span)));
        match (kinds.next(), kinds.next()) {
            (Some((kind, _)), None) => Some(kind),
            (Some((first, _)), Some((second, span))) => {
                let message =
                    format!("this {noun} has two kinds, `{}` and `{}`", first.key.name, second.key.name);
                self.error_with_help(span, message, "start the second with a `-` of its own".to_owned());
                None
            }
            (None, _) => self.kind_by_default(node, noun, &keys, fits),
        }
    }

    /// Without another kind, a map with `do` is a `do` step, unless one of its keys looks like a misspelt kind.
    fn kind_by_default(
        &mut self,
        node: &Node,
        noun: &str,
        keys: &[(&str, Span)],
        fits: fn(&Kind) -> bool,
    ) -> Option<&'static Kind> {
        let kinds: Vec<&str> = KINDS.iter().filter(|kind| fits(kind)).map(|kind| kind.key.name).collect();
        let modifiers = || list_common_step_keys().map(|key| key.name);
        let fields = || KINDS.iter().flat_map(|kind| kind.fields).map(|key| key.name);
        let stranger = keys.iter().find(|(key, _)| !fields().chain(modifiers()).any(|known| known == *key));
        let meant = stranger.and_then(|(key, _)| nearest(key, modifiers().chain(kinds.iter().copied())));
        if node.get("do").is_some() && kinds.contains(&"do") && meant.is_none_or(|key| !kinds.contains(&key))
        {
            return KINDS.iter().find(|kind| kind.key.name == "do");
        }
        let (span, message) = match stranger {
            Some((key, span)) => (*span, format!("`{}` is no kind of {noun}", excerpt(key))),
            None => (node.span, format!("this {noun} needs a kind")),
        };
        let help = stranger.and_then(|(key, _)| self.suggest(key, &kinds));
        let all = || format!("the kinds here are `{}`", kinds.join("`, `"));
        self.error_with_help(span, message, help.unwrap_or_else(all));
        None
    }
}

/// A few words that tell this step from others of its kind.
fn label(kind: &Kind, fields: &Fields) -> String {
    match (kind.key.name, &fields[kind.key.name].kind) {
        ("for", _) => format!("{} in {}", fields["for"].label(), fields["in"].label()),
        ("let" | "set", NodeKind::Map(entries)) => {
            entries.iter().map(|entry| entry.key.as_str()).collect::<Vec<_>>().join(", ")
        }
        (_, NodeKind::Map(_) | NodeKind::List(_)) => String::new(),
        _ => fields[kind.key.name].label(),
    }
}

impl Node {
    /// The value as written, for the outline.
    pub(crate) fn label(&self) -> String {
        self.to_value().ok().filter(|value| !value.is_null()).map(|value| value.to_text()).unwrap_or_default()
    }
}
