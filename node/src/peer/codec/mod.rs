//! Converts between the model and the peer protobuf.

mod calls;

use tassel_engine::Time;
use tassel_proto::peer::response::{self, Kind};
use tassel_proto::peer::{self as wire, queue_stats};

pub(crate) use self::calls::{decode_call, decode_precondition, encode_call, encode_precondition};
use super::Condition;
use crate::model::*;
use crate::tasks::{QueueStats, ReadyTask, TaskInput, TaskOptions, WorkerStats};
use crate::telemetry::Trace;

/// Defines both directions between two enums with the same variants. The wire's zero decodes as the last.
macro_rules! convert_enum {
    ($encode:ident, $decode:ident, $name:ident: $($variant:ident),+; $fallback:ident) => {
        pub(crate) fn $encode(value: $name) -> wire::$name {
            match value { $($name::$variant => wire::$name::$variant,)+ $name::$fallback => wire::$name::$fallback }
        }

        pub(crate) fn $decode(value: wire::$name) -> $name {
            match value {
                $(wire::$name::$variant => $name::$variant,)+
                wire::$name::$fallback | wire::$name::Unspecified => $name::$fallback,
            }
        }
    };
}

convert_enum!(encode_code, decode_code, Code: NotFound, Invalid, Taken, WrongState, Exhausted, Unavailable, Unmatched, Unsupported; Internal);
convert_enum!(encode_condition, decode_condition, Condition: Serving, CutOff; Leaving);

fn encode_fault(JsonFault { kind, message, data_json }: JsonFault) -> wire::Fault {
    wire::Fault { r#type: kind, message, data_json }
}

fn decode_fault(wire::Fault { r#type, message, data_json }: wire::Fault) -> JsonFault {
    JsonFault { kind: r#type, message, data_json }
}

pub(crate) fn encode_response(response: Result<Response>) -> wire::Response {
    let kind = match response {
        Ok(Response::Done) => None,
        Ok(Response::Reply(json)) => Some(Kind::ReplyJson(json)),
        Ok(Response::Delayed) => Some(Kind::Delayed(wire::Empty {})),
        Ok(Response::Outcome { is_created, outcome }) => {
            let JsonOutcome { status, output_json, fault } = *outcome;
            let (status, fault) = (status as i32, fault.map(encode_fault));
            Some(Kind::Outcome(response::Outcome { is_created, status, output_json, fault }))
        }
        Err(Error { code, message }) => {
            Some(Kind::Error(response::Error { code: encode_code(code).into(), message }))
        }
    };
    wire::Response { kind }
}

pub(crate) fn decode_response(response: wire::Response) -> Result<Response> {
    match response.kind {
        None => Ok(Response::Done),
        Some(Kind::ReplyJson(json)) => Ok(Response::Reply(json)),
        Some(Kind::Delayed(_)) => Ok(Response::Delayed),
        Some(Kind::Outcome(response::Outcome { is_created, status, output_json, fault })) => {
            let outcome =
                JsonOutcome { status: parse_status(status)?, output_json, fault: fault.map(decode_fault) };
            Ok(Response::Outcome { is_created, outcome: Box::new(outcome) })
        }
        Some(Kind::Error(error)) => Err(Error::new(decode_code(error.code()), error.message)),
    }
}

pub(crate) fn encode_task(task: ReadyTask) -> wire::LentTask {
    let TaskOptions { name, order, isolation_slots } = task.options;
    wire::LentTask {
        token: task.token.to_text(),
        name: name.to_string(),
        input_json: task.input.to_json(),
        scheduled_at: order.scheduled_at.0,
        traceparent: task.trace.traceparent().to_owned(),
        isolation_slots,
        loan_number: task.loan_number,
    }
}

pub(super) fn decode_task(task: wire::LentTask) -> Option<ReadyTask> {
    let order = QueueOrder { scheduled_at: Time(task.scheduled_at) };
    Some(ReadyTask {
        token: TaskToken::parse(&task.token).ok()?,
        options: TaskOptions { name: task.name.into(), order, isolation_slots: task.isolation_slots },
        input: TaskInput::Json(task.input_json.into()),
        trace: Trace::resume(&task.traceparent),
        may_be_delivered: true,
        is_cancelling: false,
        loan_number: task.loan_number,
    })
}

pub(crate) fn encode_queue_stats((name, stats): (TaskName, QueueStats)) -> wire::QueueStats {
    wire::QueueStats {
        task: name.to_string(),
        waiting: stats.waiting_count,
        running: stats.running_count,
        oldest: stats.oldest_scheduled_at.map(|time| time.0),
        workers: stats
            .workers
            .into_iter()
            .map(|WorkerStats { name, slots }| queue_stats::Worker { name, slots })
            .collect(),
    }
}

pub(super) fn decode_queue_stats(stats: wire::QueueStats) -> (TaskName, QueueStats) {
    let workers = stats
        .workers
        .into_iter()
        .map(|queue_stats::Worker { name, slots }| WorkerStats { name, slots })
        .collect();
    let (waiting_count, running_count, oldest_scheduled_at) =
        (stats.waiting, stats.running, stats.oldest.map(Time));
    (stats.task.into(), QueueStats { waiting_count, running_count, oldest_scheduled_at, workers })
}
