//! Bulk repair. A selection is a list of batches, which the caller holds, so any node can apply one and a preview
//! writes nothing. Each instance's owner checks the call's precondition in the turn that applies it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tassel_engine::{Status, Time};
use tassel_proto::v1::repair_instances_response::Refusal;
use tassel_proto::v1::{
    RepairAction, RepairInstancesRequest, RepairInstancesResponse, SelectInstancesRequest,
    SelectInstancesResponse,
};
use tokio::time::Instant;

use super::Api;
use super::convert::{MAX_PAGE_SIZE, check_name, check_payload, page_size};
use super::filter::{choose_cause, parse_filter, sum_groups};
use crate::api::auth::Actor;
use crate::api::http::code_name;
use crate::model::{Call, Code, Command, Error, InstanceId, Operation, Precondition, Result, parse_payload};
use crate::peer::codec::{decode_precondition, encode_precondition};
use crate::store::{Filter, INCIDENT_STATUSES};

/// Enough calls at once for the lanes to commit them in groups.
const MAX_CONCURRENT_CALLS: usize = 250;
/// Each call has its own copy of the value.
const MAX_CONCURRENT_BYTES: usize = 4 << 20;
/// After this long a request starts no more calls, so that it ends well within a client's timeout.
const TIME_BUDGET: Duration = Duration::from_secs(2);

#[derive(Message)]
pub(super) struct Batch {
    #[prost(enumeration = "RepairAction", tag = "1")]
    action: i32,
    /// Without `created_at`.
    #[prost(message, required, tag = "2")]
    precondition: tassel_proto::peer::Precondition,
    #[prost(message, repeated, tag = "3")]
    targets: Vec<BatchTarget>,
}

#[derive(Message)]
struct BatchTarget {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(int64, tag = "2")]
    created_at: i64,
}

impl Batch {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // An id has at most 1,024 bytes. The check comes first because decoding multiplies the size.
        let decoded = (bytes.len() <= MAX_PAGE_SIZE * 1100).then(|| Self::decode(bytes).ok()).flatten();
        let is_valid = |batch: &Self| {
            (1..=MAX_PAGE_SIZE).contains(&batch.targets.len())
                && batch.targets.iter().all(|target| check_name("instance id", target.id.clone()).is_ok())
        };
        decoded
            .filter(is_valid)
            .ok_or_else(|| Error::invalid("`batch` is empty or malformed: send one from SelectInstances"))
    }

    /// Empty without targets.
    fn serialize(&self) -> Bytes {
        if self.targets.is_empty() { Bytes::new() } else { self.encode_to_vec().into() }
    }

    fn build_command(&self, variable: String, value_json: String) -> Result<Command> {
        let (incident, cause) = (None, self.precondition.cause.clone());
        // One error, instead of a refusal from every instance.
        let check_value =
            |json| check_payload("value", json).and_then(|json| parse_payload("value", &json).map(|_| json));
        Ok(Command::Operate(match self.action() {
            RepairAction::Cancel => Operation::Cancel,
            RepairAction::Terminate => Operation::Terminate,
            RepairAction::Pause => Operation::Pause,
            RepairAction::Unpause => Operation::Unpause,
            RepairAction::Retry => Operation::Retry { incident, cause },
            RepairAction::Skip => Operation::Skip { incident, cause, value_json: check_value(value_json)? },
            RepairAction::SetVariable => Operation::Set {
                value_json: check_value(value_json)?,
                variable: check_name("variable name", variable)?,
                scope: None,
            },
            RepairAction::Delete => return Ok(Command::Delete),
            RepairAction::Unspecified => return Err(Error::invalid("`batch` has no known action")),
        }))
    }
}

/// Keeps the statuses that the action can change. `None` if no status is left.
fn restrict_to_action(mut filter: Filter, action: RepairAction) -> Result<Option<Filter>> {
    let is_applicable: fn(Status) -> bool = match action {
        RepairAction::Cancel | RepairAction::Terminate | RepairAction::SetVariable => |it| !it.has_ended(),
        RepairAction::Pause => |it| !it.has_ended() && it != Status::Paused,
        RepairAction::Unpause => |it| it == Status::Paused,
        RepairAction::Retry | RepairAction::Skip => |it| INCIDENT_STATUSES.contains(&it),
        RepairAction::Delete => Status::has_ended,
        RepairAction::Unspecified => return Err(Error::invalid("`action` is missing or unknown")),
    };
    filter.paused_needs_incident |= matches!(action, RepairAction::Retry | RepairAction::Skip);
    if filter.statuses.is_empty() {
        filter.statuses = Status::ALL.into();
    }
    filter.statuses.retain(|status| is_applicable(*status));
    Ok((!filter.statuses.is_empty()).then_some(filter))
}

impl Api {
    pub(super) async fn select_batch(
        &self,
        request: SelectInstancesRequest,
    ) -> Result<SelectInstancesResponse> {
        let action = request.action();
        let Some(filter) = restrict_to_action(parse_filter(request.filter)?, action)? else {
            return Ok(SelectInstancesResponse::default());
        };
        let size = if request.page_size == 0 { MAX_PAGE_SIZE } else { page_size(request.page_size) };
        let (found, next_page_token) = self.list_page(&filter, &request.page_token, size).await?;
        // An owner's clock may be slightly ahead of this node's.
        let selected_at = found.iter().map(|it| it.updated_at).fold(self.clock.now(), Ord::max);
        let precondition = Precondition {
            created_at: Time(0),
            statuses: filter.statuses.clone(),
            paused_needs_incident: filter.paused_needs_incident,
            cause: filter.cause.clone().unwrap_or_default(),
            selected_at,
        };
        let targets =
            found.iter().map(|it| BatchTarget { id: it.id.to_string(), created_at: it.created_at.0 });
        let batch = Batch {
            action: action.into(),
            precondition: encode_precondition(&precondition),
            targets: targets.collect(),
        };
        let keys =
            found.iter().map(|it| (&*it.workflow, it.status, choose_cause(&filter, it.cause.as_deref())));
        let groups = sum_groups(keys.map(|key| (key, 1)));
        Ok(SelectInstancesResponse { batch: batch.serialize(), groups, next_page_token })
    }

    /// Returns the batch, and a call that lacks only its target.
    pub(super) fn parse_repair(
        &self,
        actor: &Actor,
        request: RepairInstancesRequest,
    ) -> Result<(Batch, Call), tonic::Status> {
        let batch = Batch::parse(&request.batch)?;
        let command = batch.build_command(request.name, request.value_json)?;
        Ok((batch, self.create_call(actor, InstanceId::default(), command, Some(request.request_id))?))
    }

    /// Fails if an outcome is unknown. The caller then repeats the batch, which its request id makes safe.
    pub(super) async fn repair_batch(
        &self,
        mut batch: Batch,
        template: Call,
    ) -> Result<RepairInstancesResponse> {
        let _permit = self.admission.working.reserve(MAX_CONCURRENT_BYTES + template.get_size())?;
        let precondition = decode_precondition(batch.precondition.clone())?;
        let concurrency = (MAX_CONCURRENT_BYTES / template.get_size()).clamp(1, MAX_CONCURRENT_CALLS);
        let (deadline, mut response) = (Instant::now() + TIME_BUDGET, RepairInstancesResponse::default());
        while !batch.targets.is_empty() && Instant::now() < deadline {
            let targets = batch.targets.drain(..concurrency.min(batch.targets.len()));
            let calls = Vec::from_iter(targets.map(|BatchTarget { id, created_at }| {
                let precondition =
                    Some(Box::new(Precondition { created_at: Time(created_at), ..precondition.clone() }));
                Arc::new(Call {
                    target: self.namespace.create_instance_id(&id).into(),
                    precondition,
                    ..template.clone()
                })
            }));
            for (call, result) in calls.iter().zip(self.router.send_calls(&calls).await) {
                match result {
                    Ok(_) => response.done += 1,
                    Err(error) if error.code == Code::Unmatched => response.passed += 1,
                    Err(error) if error.code == Code::Unavailable => return Err(error),
                    Err(error) => response.refusals.push(build_refusal(call.target.as_key(), error.into())),
                }
            }
        }
        Ok(RepairInstancesResponse { remaining_batch: batch.serialize(), ..response })
    }
}

fn build_refusal(instance_id: &str, status: tonic::Status) -> Refusal {
    Refusal {
        instance_id: instance_id.to_owned(),
        code: code_name(status.code()).to_owned(),
        message: status.message().to_owned(),
    }
}
