//! Reads the states of a machine.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Machine, State};
use crate::Node;
use crate::activity::steps::{Assign, Sequence};
use crate::activity::{Check, Fields, parse};
use crate::compile::{Enclosure, ListKind, Role};
use crate::grammar::keys::STATE_KEYS;
use crate::grammar::list_names;
use crate::source::Entry;

/// Numbers the states first, so that a `goto` can name one that comes later.
struct Builder {
    machine: Machine,
    numbers: Rc<BTreeMap<String, usize>>,
    checked: usize,
}

impl Machine {
    pub fn check(check: &mut Check, fields: &Fields) -> Machine {
        check.forbid_in_transaction("machine", fields.span_of("machine"));
        check.require(fields, "machine");
        let mut machine = Machine { states: Vec::new(), initial: 0 };
        let mut numbers = BTreeMap::new();
        machine.number(check, &fields["machine"], None, &mut numbers);
        let mut builder = Builder { machine, numbers: Rc::new(numbers), checked: 0 };
        let enclosure = Enclosure::Machine(check.current(), builder.numbers.clone());
        let initial = check.within(Some(enclosure), |check| builder.states(check, fields, None));
        Machine { initial: initial.unwrap_or_default(), ..builder.machine }
    }

    fn number(
        &mut self,
        check: &mut Check,
        states: &Node,
        parent: Option<usize>,
        numbers: &mut BTreeMap<String, usize>,
    ) {
        for Entry { key: name, key_span, value } in states.as_map().unwrap_or_default() {
            let number = self.states.len();
            self.states.push(State { name: name.clone(), parent, ..State::default() });
            if let Err(why) = parse::word(&name.as_str().into()) {
                check.error(*key_span, format!("a state's name: {why}"));
            } else if numbers.insert(name.clone(), number).is_some() {
                check.error(
                    *key_span,
                    format!("the state `{name}` comes twice: names are unique across a `machine`'s levels"),
                );
            }
            if let Some(inner) = value.get("machine") {
                self.number(check, inner, Some(number), numbers);
            }
        }
    }
}

impl Builder {
    /// Checks the states under `machine`, and gives the `initial` one.
    fn states(&mut self, check: &mut Check, fields: &Fields, parent: Option<usize>) -> Option<usize> {
        for entry in check.entries(&fields["machine"], "`machine`") {
            check.part("state", &entry.key, entry.key_span, |check| {
                check.scope(|check| self.state(check, entry))
            });
        }
        let span = check.require(fields, "initial")?.span;
        let name = check.literal(fields, "initial", parse::word)?;
        let is_inside = |state: usize| parent.is_none_or(|parent| self.machine.encloses(parent, state));
        let initial = self.numbers.get(&*name).copied().filter(|state| is_inside(*state));
        if initial.is_none() {
            let help = check.suggest(
                &name,
                self.numbers.iter().filter(|(_, state)| is_inside(**state)).map(|(name, _)| name),
            );
            check.error_with_help(span, format!("`initial`: this `machine` has no state `{name}`"), help);
        }
        initial
    }

    fn state(&mut self, check: &mut Check, entry: &Entry) {
        let number = self.checked;
        self.checked += 1;
        let fields =
            check.fields(&entry.value, &format!("the state `{}`", entry.key), &list_names(STATE_KEYS));
        let state = &mut self.machine.states[number];
        state.is_final = check.literal(&fields, "final", parse::boolean).unwrap_or_default();
        if state.is_final && state.parent.is_some() {
            check.error(
                fields.span_of("final"),
                format!("`final` is for top-level states, and `{}` is an inner one", entry.key),
            );
        }
        state.entry = fields.get("entry").or(fields.get("vars")).map(|node| {
            check.part("entry", "", node.span, |check| {
                check.vertex(Role::Part, |check| {
                    let vars = Assign::check_vars(check, &fields);
                    Box::new(Sequence::of(check, ListKind::Plain, &fields["entry"]).starting_with(vars))
                })
            })
        });
        state.variables = check.declared_in_scope();
        state.branches = check.branches(&fields, "listen", ListKind::Plain);
        state.exit = fields.get("exit").map(|steps| {
            check.within(Some(Enclosure::Cleanup("exit")), |check| {
                check.named_list("exit", ListKind::Plain, steps)
            })
        });
        if fields.get("machine").or(fields.get("initial")).is_some() {
            self.machine.states[number].initial = self.states(check, &fields, Some(number));
        }
    }
}
