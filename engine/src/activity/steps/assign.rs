//! `let`, `set` and `vars`.

use std::collections::BTreeMap;

use crate::activity::{Activity, ActivityId, Check, Context, Fields, Flow, Template, Variable};
use crate::compile::Role;
use crate::source::Entry;

pub(crate) struct Assign(Vec<(Variable, Template)>);

impl Assign {
    pub fn check_let(check: &mut Check, fields: &Fields) -> Assign {
        let entries = entries(check, fields, "let");
        Assign::declaring(check, entries)
    }

    /// The `vars` of a workflow or a state, as a step of their own.
    pub fn check_vars(check: &mut Check, fields: &Fields) -> Option<ActivityId> {
        let entries = check.entries(fields.get("vars")?, "`vars`");
        Some(check.part("vars", "", fields.span_of("vars"), |check| {
            check.vertex(Role::Step, |check| Box::new(Assign::declaring(check, entries)))
        }))
    }

    fn declaring(check: &mut Check, entries: &[Entry]) -> Assign {
        let names = entries.iter().map(|entry| entry.key.clone()).collect();
        let values: Vec<Template> = check
            .before_declaring(names, |check| entries.iter().map(|entry| check.data(&entry.value)).collect());
        Assign(
            entries.iter().map(|entry| check.declare_name(&entry.key, entry.key_span)).zip(values).collect(),
        )
    }

    pub fn check_set(check: &mut Check, fields: &Fields) -> Assign {
        let entries = entries(check, fields, "set");
        let names: BTreeMap<Variable, &str> = entries
            .iter()
            .filter_map(|entry| Some((check.lookup(&entry.key)?, entry.key.as_str())))
            .collect();
        let mut assignments = Vec::new();
        for Entry { key, key_span, value } in entries {
            let template = check.data(value);
            let mut read = template.reads().iter().filter_map(|variable| names.get(variable));
            if let Some(other) = read.find(|name| **name != key) {
                let message = format!("the entry `{key}` reads `{other}`, which the same `set` assigns");
                check.error_with_help(
                    value.span,
                    message,
                    "map order never matters: use two `set` steps".to_owned(),
                );
            }
            assignments.extend(check.assignable("set", key, *key_span).map(|variable| (variable, template)));
        }
        Assign(assignments)
    }
}

fn entries<'n>(check: &mut Check, fields: &Fields<'n>, key: &str) -> &'n [Entry] {
    match fields.get(key).filter(|node| !node.is_null()) {
        Some(node) => check.entries(node, &format!("`{key}`")),
        None => {
            check.error(fields.span_of(key), format!("`{key}` needs a map of names and values"));
            &[]
        }
    }
}

impl Activity for Assign {
    /// Assigns all or nothing, so that retrying it repeats no `n + 1`.
    fn execute(&self, cx: &mut Context) -> Flow {
        let mut values = Vec::with_capacity(self.0.len());
        let (mut added, mut freed) = (0, 0);
        for (variable, template) in &self.0 {
            let value = cx.evaluate(template)?;
            (added, freed) = (added + value.size(), freed + cx.read(*variable).size());
            if added > freed {
                cx.make_room(added - freed)?;
            }
            values.push((*variable, value));
        }
        cx.write_all(values);
        cx.complete()
    }
}
