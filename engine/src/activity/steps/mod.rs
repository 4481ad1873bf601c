//! The kinds of step.

mod assign;
mod child;
mod choice;
mod compensate;
mod for_each;
mod group;
mod jump;
mod listen;
mod log;
mod machine;
mod parallel;
mod persist;
mod publish;
mod reply;
mod send;
mod sequence;
mod sql;
mod statement;
mod task;
mod throw;
mod transaction;
mod while_loop;

pub(crate) use assign::Assign;
pub(crate) use child::{Call, Start};
pub(crate) use choice::Choice;
pub(crate) use compensate::{Compensate, Confirm};
pub(crate) use for_each::For;
pub(crate) use group::Group;
pub(crate) use jump::Jump;
pub(crate) use listen::Listen;
pub(crate) use log::Log;
pub(crate) use machine::Machine;
pub(crate) use parallel::Parallel;
pub(crate) use persist::Persist;
pub(crate) use publish::Publish;
pub(crate) use reply::Reply;
pub(crate) use send::SendMessage;
pub(crate) use sequence::Sequence;
pub(crate) use sql::Sql;
pub(crate) use task::Task;
pub(crate) use throw::{Rethrow, Throw};
pub(crate) use transaction::Transaction;
pub(crate) use while_loop::While;

use crate::activity::{Check, Fields};

/// For kinds such as `break`, which are a bare word, or a key with no value when they have modifiers.
fn check_no_value(check: &mut Check, fields: &Fields, key: &str) {
    if !fields[key].is_null() {
        check.error(fields[key].span, format!("`{key}` takes no value"));
    }
}
