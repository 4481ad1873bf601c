//! Calls and their commands.

use tassel_engine::Time;
use tassel_proto::peer::call::Command as WireCommand;
use tassel_proto::peer::{self as wire, Action, deliver, finish_task};

use super::{decode_fault, encode_fault};
use crate::model::*;

pub(crate) fn encode_call(call: &Call) -> wire::Call {
    wire::Call {
        target: call.target.as_key().to_owned(),
        command: Some(encode_command(call.command.clone())),
        request_id: call.request_id.as_deref().unwrap_or_default().to_owned(),
        actor: call.actor.clone(),
        traceparent: call.traceparent.clone(),
        precondition: call.precondition.as_deref().map(encode_precondition),
    }
}

pub(crate) fn decode_call(call: wire::Call) -> Result<Call> {
    Ok(Call {
        target: Target::from_key(&call.target),
        command: decode_command(call.command.ok_or_else(create_unknown_error)?)?,
        request_id: (!call.request_id.is_empty()).then(|| call.request_id.into()),
        actor: call.actor,
        traceparent: call.traceparent,
        precondition: call.precondition.map(decode_precondition).transpose()?.map(Box::new),
    })
}

fn create_unknown_error() -> Error {
    Error::new(Code::Unsupported, "the owner does not know the command: it is older than its peer")
}

pub(crate) fn encode_precondition(precondition: &Precondition) -> wire::Precondition {
    wire::Precondition {
        created_at: precondition.created_at.0,
        statuses: precondition.statuses.iter().map(|status| *status as i32).collect(),
        paused_needs_incident: precondition.paused_needs_incident,
        cause: precondition.cause.clone(),
        selected_at: precondition.selected_at.0,
    }
}

pub(crate) fn decode_precondition(precondition: wire::Precondition) -> Result<Precondition> {
    Ok(Precondition {
        created_at: Time(precondition.created_at),
        statuses: precondition.statuses.into_iter().map(parse_status).collect::<Result<_>>()?,
        paused_needs_incident: precondition.paused_needs_incident,
        cause: precondition.cause,
        selected_at: Time(precondition.selected_at),
    })
}

fn encode_command(command: Command) -> WireCommand {
    let encode_watch = |Watch { stop_at_incident }| wire::Watch { stop_at_incident };
    let encode_start = |Start { workflow, version, input_json }, watch| wire::Start {
        workflow: workflow.to_string(),
        version,
        input_json,
        watch,
    };
    let encode_lease =
        |token: TaskToken, LeaseHolder { worker, node }| wire::Lease { token: token.to_text(), worker, node };
    match command {
        Command::Start { start, watch } => WireCommand::Start(encode_start(start, watch.map(encode_watch))),
        Command::Send { queue, data_json, wait, start } => WireCommand::Send(wire::Send {
            queue,
            data_json,
            wait,
            start: start.map(|start| encode_start(*start, None)),
        }),
        Command::Resume { bookmark, data_json } => WireCommand::Resume(wire::Resume { bookmark, data_json }),
        Command::Publish { data_json, ttl_millis } => {
            WireCommand::Publish(wire::Publish { data_json, ttl_ms: ttl_millis })
        }
        Command::Watch(watch) => WireCommand::Watch(encode_watch(watch)),
        Command::Operate(operation) => WireCommand::Operate(encode_operation(operation)),
        Command::Delete => WireCommand::Delete(wire::Empty {}),
        Command::FinishTask { token, result } => {
            let result = match result {
                TaskResult::OutputJson(json) => finish_task::Result::OutputJson(json),
                TaskResult::Failure(fault) => finish_task::Result::Failure(encode_fault(fault)),
            };
            WireCommand::FinishTask(wire::FinishTask { token: token.to_text(), result: Some(result) })
        }
        Command::RenewLease { token, holder } => WireCommand::RenewLease(encode_lease(token, holder)),
        Command::AssignLease { token, holder } => WireCommand::AssignLease(encode_lease(token, holder)),
        Command::ReleaseTask { token, loan_number } => {
            WireCommand::ReleaseTask(wire::ReleaseTask { token: token.to_text(), loan_number })
        }
        Command::Deliver(deliveries) => {
            let messages =
                deliveries.into_iter().map(|Delivery { id, body }| deliver::OutboxMessage { id, body });
            WireCommand::Deliver(wire::Deliver { outbox_messages: messages.collect() })
        }
        Command::Offer(Offer { topic, wait, message_id, data }) => {
            WireCommand::Offer(wire::Offer { topic: topic.to_string(), wait, message: message_id, data })
        }
        Command::MatchTopic => WireCommand::MatchTopic(wire::Empty {}),
    }
}

fn decode_command(command: WireCommand) -> Result<Command> {
    let decode_watch = |wire::Watch { stop_at_incident }| Watch { stop_at_incident };
    let decode_start = |wire::Start { workflow, version, input_json, .. }| Start {
        workflow: workflow.into(),
        version,
        input_json,
    };
    Ok(match command {
        WireCommand::Start(start) => {
            Command::Start { watch: start.watch.map(decode_watch), start: decode_start(start) }
        }
        WireCommand::Send(wire::Send { queue, data_json, wait, start }) => {
            Command::Send { queue, data_json, wait, start: start.map(decode_start).map(Box::new) }
        }
        WireCommand::Resume(wire::Resume { bookmark, data_json }) => Command::Resume { bookmark, data_json },
        WireCommand::Publish(wire::Publish { data_json, ttl_ms }) => {
            Command::Publish { data_json, ttl_millis: ttl_ms }
        }
        WireCommand::Watch(watch) => Command::Watch(decode_watch(watch)),
        WireCommand::Operate(operate) => Command::Operate(decode_operation(operate)?),
        WireCommand::Delete(_) => Command::Delete,
        WireCommand::FinishTask(wire::FinishTask { token, result }) => {
            let result = match result.ok_or_else(create_unknown_error)? {
                finish_task::Result::OutputJson(json) => TaskResult::OutputJson(json),
                finish_task::Result::Failure(fault) => TaskResult::Failure(decode_fault(fault)),
            };
            Command::FinishTask { token: TaskToken::parse(&token)?, result }
        }
        WireCommand::RenewLease(wire::Lease { token, worker, node }) => {
            Command::RenewLease { token: TaskToken::parse(&token)?, holder: LeaseHolder { worker, node } }
        }
        WireCommand::AssignLease(wire::Lease { token, worker, node }) => {
            Command::AssignLease { token: TaskToken::parse(&token)?, holder: LeaseHolder { worker, node } }
        }
        WireCommand::ReleaseTask(wire::ReleaseTask { token, loan_number }) => {
            Command::ReleaseTask { token: TaskToken::parse(&token)?, loan_number }
        }
        WireCommand::Deliver(wire::Deliver { outbox_messages }) => Command::Deliver(
            outbox_messages
                .into_iter()
                .map(|deliver::OutboxMessage { id, body }| Delivery { id, body })
                .collect(),
        ),
        WireCommand::Offer(wire::Offer { topic, wait, message, data }) => {
            Command::Offer(Offer { topic: topic.into(), wait, message_id: message, data })
        }
        WireCommand::MatchTopic(_) => Command::MatchTopic,
    })
}

fn encode_operation(operation: Operation) -> wire::Operate {
    let create_operate = |action: Action| wire::Operate { action: action.into(), ..Default::default() };
    match operation {
        Operation::Cancel => create_operate(Action::Cancel),
        Operation::Terminate => create_operate(Action::Terminate),
        Operation::Pause => create_operate(Action::Pause),
        Operation::Unpause => create_operate(Action::Unpause),
        Operation::Retry { incident, cause } => {
            wire::Operate { incident, cause, ..create_operate(Action::Retry) }
        }
        Operation::Skip { incident, cause, value_json } => {
            wire::Operate { incident, cause, value_json, ..create_operate(Action::Skip) }
        }
        Operation::Set { variable, scope, value_json } => {
            wire::Operate { variable, scope, value_json, ..create_operate(Action::Set) }
        }
    }
}

fn decode_operation(operate: wire::Operate) -> Result<Operation> {
    let (action, wire::Operate { incident, variable, scope, value_json, cause, .. }) =
        (operate.action(), operate);
    Ok(match action {
        Action::Cancel => Operation::Cancel,
        Action::Terminate => Operation::Terminate,
        Action::Pause => Operation::Pause,
        Action::Unpause => Operation::Unpause,
        Action::Retry => Operation::Retry { incident, cause },
        Action::Skip => Operation::Skip { incident, cause, value_json },
        Action::Set => Operation::Set { variable, scope, value_json },
        Action::Unspecified => return Err(create_unknown_error()),
    })
}
