//! Dispatches a call's command, and the commands that start, watch and send to an instance.

use tassel_engine::Event;

use super::{CommandContext, ReplyAddress};
use crate::lane::core::Responder;
use crate::lane::core::slot::SlotState;
use crate::lane::core::waiters::{InstanceOutcome, WaitCondition};
use crate::model::{Call, Code, Command, Error, Response, Result, Start, Watch, parse_payload};
use crate::telemetry::Trace;

pub(super) enum Completion {
    /// Due once this batch is committed.
    Ready(Response),
    /// Due once a commit meets the condition.
    Waiting(WaitCondition),
}

impl CommandContext<'_> {
    pub(super) fn serve_call(&mut self, call: &Call, responder: Responder) {
        self.pending.causes.record(Trace::resume(&call.traceparent));
        let completion = match ReplyAddress::for_call(call) {
            Some(address) => self.execute_once(call, address),
            None => self.execute_command(call, None),
        };
        match completion {
            Ok(Completion::Ready(response)) => self.pending.responses.push((responder, Ok(response))),
            Ok(Completion::Waiting(condition)) => self.waiters.add_waiter(self.target, condition, responder),
            Err(error) if self.panic_message.is_some() => self.output.responses.push((responder, Err(error))),
            // An error waits for the commit too, so that a deposed lane cannot refuse from stale state.
            Err(error) => self.pending.responses.push((responder, Err(error))),
        }
    }

    pub(super) fn execute_command(
        &mut self,
        call: &Call,
        address: Option<&ReplyAddress>,
    ) -> Result<Completion> {
        if let Some(precondition) = &call.precondition {
            self.check_precondition(precondition)?;
        }
        match &call.command {
            Command::Start { start, watch } => {
                let is_created = self.start_instance(start)?;
                return self.watch_instance(*watch, is_created);
            }
            Command::Watch(watch) => return self.watch_instance(Some(*watch), false),
            Command::Send { queue, data_json, wait, start } => {
                return self.send_message(queue, data_json, start.as_deref(), address.filter(|_| *wait));
            }
            Command::Deliver(deliveries) => return self.deliver_messages(deliveries).map(Completion::Ready),
            Command::Resume { bookmark, data_json } => {
                self.apply_event(Event::Resume {
                    bookmark: bookmark.clone(),
                    data: parse_payload("data", data_json)?,
                })?;
            }
            Command::Publish { data_json, ttl_millis } => self.publish_message(data_json, *ttl_millis)?,
            Command::Offer(offer) => self.offer_message(offer)?,
            Command::Operate(operation) => self.apply_operation(operation, call)?,
            Command::Delete => self.delete_instance()?,
            Command::FinishTask { token, result } => self.finish_task(token, result)?,
            Command::RenewLease { token, .. } => self.renew_lease(token)?,
            // `screen_job` takes these, unless they have the wrong kind of target.
            Command::ReleaseTask { .. } | Command::AssignLease { .. } | Command::MatchTopic => {}
        }
        Ok(Completion::Ready(Response::Done))
    }

    /// Returns whether it is new.
    fn start_instance(&mut self, start: &Start) -> Result<bool> {
        let input = parse_payload("input", &start.input_json)?;
        if matches!(self.state, SlotState::Missing) {
            return self.create_instance((start.workflow.clone(), start.version), input, None).map(|()| true);
        }
        let instance = self.get_instance()?;
        let workflow = instance.program().name();
        if *workflow != *start.workflow || instance.input().outgoing() != input {
            let difference = if *workflow == *start.workflow { " with another input" } else { "" };
            let message =
                format!("id `{}` is taken by an instance of `{workflow}`{difference}", self.get_id());
            return Err(Error::new(Code::Taken, message));
        }
        Ok(false)
    }

    fn watch_instance(&mut self, watch: Option<Watch>, is_created: bool) -> Result<Completion> {
        let outcome =
            InstanceOutcome::from_state(self.state).ok_or_else(|| Error::no_instance(self.get_id()))?;
        match watch {
            Some(watch) if !outcome.ends_watch(watch) => {
                Ok(Completion::Waiting(WaitCondition::End { watch, is_created }))
            }
            _ if is_created || self.batch.copy_budget.try_copy(&outcome) => {
                outcome.to_response(is_created).map(Completion::Ready)
            }
            _ => Err(Error::unavailable("many callers are being sent large results")),
        }
    }

    /// `reply_address` is set if the sender waits.
    fn send_message(
        &mut self,
        queue: &str,
        data_json: &str,
        start: Option<&Start>,
        reply_address: Option<&ReplyAddress>,
    ) -> Result<Completion> {
        let data = parse_payload("data", data_json)?;
        if let (SlotState::Missing, Some(start)) = (&*self.state, start) {
            self.start_instance(start)?;
        }
        self.apply_event(Event::Message {
            queue: queue.to_owned(),
            data,
            reply_to: reply_address.map(ReplyAddress::encode),
        })?;
        Ok(match reply_address {
            Some(address) => Completion::Waiting(WaitCondition::Reply(address.request_id.clone())),
            None => Completion::Ready(Response::Done),
        })
    }
}
