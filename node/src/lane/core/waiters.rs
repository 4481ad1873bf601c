//! Callers who wait for an instance's end or for its reply. They do not keep the instance in memory.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tassel_engine::{Fault, Status, Value};

use super::ownership::PartitionSet;
use super::slot::SlotState;
use super::{Output, Responder};
use crate::admission::SMALL_BYTES;
use crate::model::{Code, Error, JsonFault, JsonOutcome, Response, Result, Target, Watch};

/// Each caller gets a copy of its response. Past this many bytes in one commit, the rest must retry.
const MAX_COPIED_BYTES: usize = 8 << 20;

pub(super) enum WaitCondition {
    End {
        watch: Watch,
        is_created: bool,
    },
    /// The reply to this request id.
    Reply(Arc<str>),
}

pub(super) struct InstanceOutcome {
    status: Status,
    output: Option<Value>,
    fault: Option<Fault>,
}

impl InstanceOutcome {
    pub fn from_state(state: &SlotState) -> Option<Self> {
        let (status, output, fault) = match state {
            SlotState::Loaded(loaded) => {
                (loaded.instance.status(), loaded.instance.output(), loaded.instance.error())
            }
            SlotState::Quarantined(quarantined) => {
                (quarantined.row.summary.status, None, Some(&quarantined.fault))
            }
            _ => return None,
        };
        Some(Self { status, output: output.cloned(), fault: fault.cloned() })
    }

    pub fn ends_watch(&self, watch: Watch) -> bool {
        self.status.has_ended() || (watch.stop_at_incident && self.status == Status::Incident)
    }

    pub fn to_response(&self, is_created: bool) -> Result<Response> {
        // An output that cannot be read must not pass for null.
        if let (Some(fault), Status::Completed, None) = (&self.fault, self.status, &self.output) {
            return Err(Error::new(Code::Internal, &*fault.message));
        }
        let output_json = self.output.as_ref().map(Value::to_json).unwrap_or_default();
        let outcome =
            JsonOutcome { status: self.status, output_json, fault: self.fault.as_ref().map(JsonFault::from) };
        Ok(Response::Outcome { is_created, outcome: Box::new(outcome) })
    }
}

/// The bytes of responses that have been copied.
#[derive(Default)]
pub(super) struct CopyBudget(usize);

impl CopyBudget {
    pub fn try_copy(&mut self, outcome: &InstanceOutcome) -> bool {
        let size =
            outcome.output.as_ref().map_or(0, Value::size) + outcome.fault.as_ref().map_or(0, Fault::size);
        let is_allowed = size <= SMALL_BYTES || self.0 < MAX_COPIED_BYTES;
        self.0 += size;
        is_allowed
    }
}

#[derive(Default)]
pub(super) struct Waiters(FxHashMap<Target, InstanceWaiters>);

#[derive(Default)]
struct InstanceWaiters {
    /// Each with whether its call created the instance.
    watchers: Vec<(Responder, Watch, bool)>,
    senders: FxHashMap<Arc<str>, Vec<Responder>>,
}

impl InstanceWaiters {
    fn is_empty(&self) -> bool {
        self.watchers.is_empty() && self.senders.is_empty()
    }
}

impl Waiters {
    pub fn add_waiter(&mut self, target: &Target, condition: WaitCondition, responder: Responder) {
        let waiters = self.0.entry(target.clone()).or_default();
        match condition {
            WaitCondition::End { watch, is_created } => waiters.watchers.push((responder, watch, is_created)),
            WaitCondition::Reply(request_id) => {
                waiters.senders.entry(request_id).or_default().push(responder)
            }
        }
    }

    /// Returns whether a caller got the final result.
    pub fn send_outcome(&mut self, key: &str, outcome: &InstanceOutcome, output: &mut Output) -> bool {
        let (mut budget, earlier_count) = (CopyBudget::default(), output.responses.len());
        self.update_waiters(key, |waiters| {
            for (responder, _, is_created) in
                waiters.watchers.extract_if(.., |(_, watch, _)| outcome.ends_watch(*watch))
            {
                if !responder.is_closed() && budget.try_copy(outcome) {
                    output.responses.push((responder, outcome.to_response(is_created)));
                }
            }
        });
        output.responses.len() > earlier_count && outcome.status.has_ended()
    }

    pub fn send_reply(&mut self, key: &str, request_id: &str, reply: &Result<Response>, output: &mut Output) {
        self.update_waiters(key, |waiters| {
            let responders = waiters.senders.remove(request_id).into_iter().flatten();
            output.responses.extend(responders.map(|responder| (responder, reply.clone())));
        });
    }

    /// Makes an instance's waiters retry.
    pub fn remove_instance(&mut self, key: &str) {
        self.0.remove(key);
    }

    pub fn retain_partitions(&mut self, partitions: &PartitionSet) {
        self.0.retain(|target, _| partitions.contains_key(target.as_key()));
    }

    pub fn remove_disconnected(&mut self) {
        self.0.retain(|_, waiters| {
            waiters.watchers.retain(|(responder, ..)| !responder.is_closed());
            waiters.senders.retain(|_, responders| {
                responders.retain(|responder| !responder.is_closed());
                !responders.is_empty()
            });
            !waiters.is_empty()
        });
    }

    fn update_waiters(&mut self, key: &str, update: impl FnOnce(&mut InstanceWaiters)) {
        if let Some(waiters) = self.0.get_mut(key) {
            update(waiters);
            if waiters.is_empty() {
                self.0.remove(key);
            }
        }
    }
}
