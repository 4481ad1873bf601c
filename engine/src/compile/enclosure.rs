//! What a step lies in, which decides what it may do.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{ActivityId, Check, Variable};
use crate::Span;

/// Variables are numbered as they are declared, so those before `first_own` are outer ones.
#[derive(Clone)]
pub(crate) enum Enclosure {
    Loop(ActivityId),
    Machine(ActivityId, Rc<BTreeMap<String, usize>>),
    /// A round of a `for` whose rounds overlap.
    ConcurrentRound {
        first_own: Variable,
    },
    Catch {
        error: Variable,
    },
    Undo {
        first_own: Variable,
        captures: Vec<Variable>,
    },
    Transaction,
    /// `on_abort`, `finally` or `exit`.
    Cleanup(&'static str),
}

impl Enclosure {
    /// Its key, if no jump may leave it.
    fn seal(&self) -> Option<&'static str> {
        match self {
            Enclosure::Undo { .. } => Some("undo"),
            Enclosure::Transaction => Some("transaction"),
            Enclosure::Cleanup(key) => Some(key),
            _ => None,
        }
    }
}

impl Check<'_> {
    pub(crate) fn within<T>(
        &mut self,
        enclosure: Option<Enclosure>,
        inside: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let depth = self.enclosures.len();
        if let Some(target @ (Enclosure::Loop(id) | Enclosure::Machine(id, _))) = &enclosure {
            self.targets.insert(*id, target.clone());
        }
        self.enclosures.extend(enclosure);
        let result = inside(self);
        self.enclosures.truncate(depth);
        result
    }

    /// Checks the handlers of a `meanwhile`, which count as inside `body`.
    pub(crate) fn beside<T>(&mut self, body: ActivityId, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.vertex_mut(body).meanwhile = Some(self.current());
        self.within(self.targets.get(&body).cloned(), inside)
    }

    /// Checks an `undo`, and notes the outer variables that it reads.
    pub(crate) fn capturing(&mut self, inside: impl FnOnce(&mut Self) -> ActivityId) -> ActivityId {
        self.enclosures.push(Enclosure::Undo { first_own: self.next_variable(), captures: Vec::new() });
        let undo = inside(self);
        if let Some(Enclosure::Undo { captures, .. }) = self.enclosures.pop() {
            self.vertex_mut(undo).captures = captures;
        }
        undo
    }

    pub(crate) fn note_read(&mut self, variable: Variable) {
        for enclosure in &mut self.enclosures {
            if let Enclosure::Undo { first_own, captures } = enclosure
                && variable < *first_own
                && !variable.is_built_in()
                && !captures.contains(&variable)
            {
                captures.push(variable);
            }
        }
    }

    /// Innermost first.
    pub(crate) fn enclosures(&self) -> impl Iterator<Item = &Enclosure> {
        self.enclosures.iter().rev()
    }

    /// The nearest enclosure that `target` picks, or `None` for the workflow. Refuses to leave a sealed one.
    pub(crate) fn jump_target<T>(
        &mut self,
        jump: &str,
        span: Span,
        target: impl Fn(&Enclosure) -> Option<T>,
    ) -> Option<T> {
        let found = self.enclosures().find_map(&target);
        let crossed =
            self.enclosures().take_while(|enclosure| target(enclosure).is_none()).find_map(Enclosure::seal);
        if let Some(seal) = crossed {
            self.error(span, format!("`{jump}` may not leave `{seal}`"));
        }
        found
    }

    /// Says that the activity may wait, which nothing inside a `transaction` may.
    pub fn waits(&mut self, key: &str, span: Span) {
        if self.in_transaction() {
            self.error(span, format!("`{key}` waits, and a `transaction` holds only steps that never wait"));
        }
    }

    pub(crate) fn forbid_in_transaction(&mut self, key: &str, span: Span) {
        if self.in_transaction() {
            self.error(span, format!("`{key}` is not allowed inside a `transaction`"));
        }
    }

    pub(crate) fn in_transaction(&self) -> bool {
        self.enclosures().any(|enclosure| matches!(enclosure, Enclosure::Transaction))
    }
}
