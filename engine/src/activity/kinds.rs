//! The kinds of step and the modifiers: their keys, and the activities that they compile to.

use super::events::{Bookmark, Receive, Sleep};
use super::modifiers::{Catch, Finally, Meanwhile, OnAbort, Retry, Timeout, Undo};
use super::steps::*;
use crate::grammar::keys::*;
use crate::grammar::{Build, Kind, Modifier};

macro_rules! build {
    ($form:ident($check:path)) => {
        Build::$form(|check, fields| Box::new($check(check, fields)))
    };
}

pub(crate) const KINDS: &[Kind] = &[
    Kind::new(DO, &[], build!(Step(Sequence::check))),
    Kind::new(LET, &[], build!(Step(Assign::check_let))),
    Kind::new(SET, &[], build!(Step(Assign::check_set))),
    Kind::new(LOG, &[], build!(Step(Log::check))),
    Kind::new(IF, &[THEN, ELSE], build!(Step(Choice::check_if))),
    Kind::new(SWITCH, &[], build!(Step(Choice::check_switch))),
    Kind::new(WHILE, &[DO], build!(Step(While::check))).require(&[&[DO]]),
    Kind::new(FOR, &[IN, DO, INDEX, CONCURRENCY, UNTIL, COLLECT, INTO], build!(Step(For::check)))
        .require(&[&[IN], &[DO, COLLECT]]),
    Kind::new(PARALLEL, &[UNTIL], build!(Step(Parallel::check))),
    Kind::new(GROUP, &[UNTIL], build!(Step(Group::check))),
    Kind::new(TASK, &[INPUT, INTO, CANCEL_TIMEOUT], build!(Step(Task::check))),
    Kind::new(RECEIVE, &[KEY, INTO], build!(Event(Receive::check))),
    Kind::new(REPLY, &[], build!(Step(Reply::check))),
    Kind::new(BOOKMARK, &[INTO], build!(Event(Bookmark::check))),
    Kind::new(SLEEP, &[], build!(Event(Sleep::check))),
    Kind::new(EVERY, &[], build!(Event(Sleep::check_every))),
    Kind::new(LISTEN, &[], build!(Step(Listen::check))),
    Kind::new(MACHINE, &[INITIAL], build!(Step(Machine::check))).require(&[&[INITIAL]]),
    Kind::new(CALL, &[INPUT, INSTANCE, INTO], build!(Step(Call::check))),
    Kind::new(START, &[INPUT, INSTANCE, INTO], build!(Step(Start::check))),
    Kind::new(SEND, &[TO, DATA], build!(Step(SendMessage::check))).require(&[&[TO]]),
    Kind::new(PUBLISH, &[KEY, DATA, TTL], build!(Step(Publish::check))).require(&[&[KEY]]),
    Kind::new(SQL, &[PARAMS, ROWS], build!(Step(Sql::check))),
    Kind::new(TRANSACTION, &[], build!(Step(Transaction::check))),
    Kind::new(PERSIST, &[], build!(Step(Persist::check))).allow_bare(),
    Kind::new(THROW, &[MESSAGE, DATA], build!(Step(Throw::check))),
    Kind::new(RETHROW, &[], build!(Step(Rethrow::check))).allow_bare(),
    Kind::new(COMPENSATE, &[], build!(Step(Compensate::check))).allow_bare(),
    Kind::new(CONFIRM, &[], build!(Step(Confirm::check))).allow_bare(),
    Kind::new(BREAK, &[], build!(Step(Jump::check_break))).allow_bare(),
    Kind::new(GOTO, &[], build!(Step(Jump::check_goto))),
    Kind::new(RETURN, &[], build!(Step(Jump::check_return))).allow_bare(),
    Kind::new(USE, &[WITH, STEPS, INTO], Build::Custom),
];

macro_rules! modifier {
    ($key:ident, $activity:ident, on_workflow: $on_workflow:literal, in_transaction: $in_transaction:literal) => {
        Modifier {
            key: $key,
            on_workflow: $on_workflow,
            in_transaction: $in_transaction,
            build: |check, fields, body| Box::new($activity::check(check, fields, body)),
        }
    };
}

/// Innermost first.
pub(crate) const MODIFIERS: &[Modifier] = &[
    modifier!(MEANWHILE, Meanwhile, on_workflow: true, in_transaction: false),
    modifier!(TIMEOUT, Timeout, on_workflow: true, in_transaction: false),
    modifier!(RETRY, Retry, on_workflow: false, in_transaction: false),
    modifier!(UNDO, Undo, on_workflow: false, in_transaction: false),
    modifier!(ON_ABORT, OnAbort, on_workflow: true, in_transaction: true),
    modifier!(CATCH, Catch, on_workflow: true, in_transaction: false),
    modifier!(FINALLY, Finally, on_workflow: true, in_transaction: true),
];
