//! `InstanceService`. Commands go to their target's owner; `queries` reads the store from any node.

use std::sync::Arc;
use std::time::Duration;

use tassel_proto::v1::instance_service_server::InstanceService;
use tassel_proto::v1::*;
use tonic::{Request, Response};

use super::convert::{check_name, check_optional_name, check_payload, encode_outcome};
use super::{Api, Reply};
use crate::api::auth::Actor;
use crate::model::{
    self, Call, Command, DEFAULT_TTL, Error, InstanceId, Operation, Result, Start, Target, Watch,
};
use crate::telemetry::Trace;

impl Api {
    pub(super) fn parse_instance_id(&self, text: String) -> Result<InstanceId> {
        Ok(self.namespace.create_instance_id(&check_name("instance id", text)?))
    }

    /// The only way from a request to a call, so each command's permission is checked. A request without an id gets
    /// one if its command needs that to be retried.
    pub(super) fn create_call(
        &self,
        actor: &Actor,
        target: impl Into<Target>,
        command: Command,
        request_id: Option<String>,
    ) -> Result<Call, tonic::Status> {
        actor.check_permission(command.get_policy().permission)?;
        let parse_request_id = |text| -> Result<Arc<str>> {
            let given = check_optional_name("request id", text)?;
            Ok(Arc::from(given.unwrap_or_else(|| self.entropy.create_id(self.clock.now()))))
        };
        Ok(Call {
            request_id: request_id.map(parse_request_id).transpose()?,
            actor: if matches!(command, Command::Operate(_)) {
                actor.get_name().to_owned()
            } else {
                String::new()
            },
            traceparent: Trace::current().traceparent().to_owned(),
            ..Call::new(target, command)
        })
    }

    async fn send_call(&self, call: Call) -> Result<model::Response> {
        self.run_until_stopped(self.router.send_call(call)).await
    }

    /// For a command whose response is empty.
    async fn change_instance<T: Default>(
        &self,
        actor: Actor,
        instance_id: String,
        request_id: String,
        command: Command,
    ) -> Reply<T> {
        self.send_call(self.create_call(
            &actor,
            self.parse_instance_id(instance_id)?,
            command,
            Some(request_id),
        )?)
        .await?;
        Ok(Response::new(T::default()))
    }
}

fn parse_start(workflow: String, version: u32, input_json: String) -> Result<Start> {
    Ok(Start {
        workflow: check_name("workflow name", workflow)?.into(),
        version,
        input_json: check_payload("input", input_json)?,
    })
}

#[tonic::async_trait]
impl InstanceService for Api {
    async fn start(&self, request: Request<StartRequest>) -> Reply<StartResponse> {
        let (actor, StartRequest { workflow, instance_id, input_json, wait, stop_at_incident, version }) =
            Actor::split(request);
        let instance_id = check_optional_name("instance id", instance_id)?
            .unwrap_or_else(|| self.entropy.create_id(self.clock.now()));
        let command = Command::Start {
            start: parse_start(workflow, version, input_json)?,
            watch: wait.then_some(Watch { stop_at_incident }),
        };
        let call =
            self.create_call(&actor, self.namespace.create_instance_id(&instance_id), command, None)?;
        let (created, outcome) = encode_outcome(self.send_call(call).await?);
        self.reply(StartResponse { instance_id, created, outcome })
    }

    async fn send(&self, request: Request<SendRequest>) -> Reply<SendResponse> {
        let (actor, request) = Actor::split(request);
        let command = Command::Send {
            queue: check_name("queue name", request.queue)?,
            data_json: check_payload("data", request.data_json)?,
            wait: request.wait,
            start: request
                .start
                .map(|start| parse_start(start.workflow, 0, start.input_json).map(Box::new))
                .transpose()?,
        };
        let call = self.create_call(
            &actor,
            self.parse_instance_id(request.instance_id)?,
            command,
            Some(request.request_id),
        )?;
        let reply_json =
            if let model::Response::Reply(json) = self.send_call(call).await? { json } else { String::new() };
        self.reply(SendResponse { reply_json })
    }

    async fn resume(&self, request: Request<ResumeRequest>) -> Reply<ResumeResponse> {
        let (actor, ResumeRequest { instance_id, bookmark, data_json, request_id }) = Actor::split(request);
        let command = Command::Resume {
            bookmark: check_name("bookmark name", bookmark)?,
            data_json: check_payload("data", data_json)?,
        };
        self.change_instance(actor, instance_id, request_id, command).await
    }

    async fn publish(&self, request: Request<PublishRequest>) -> Reply<PublishResponse> {
        let (actor, PublishRequest { queue, key, data_json, request_id, ttl }) = Actor::split(request);
        let topic = self.namespace.create_topic(&check_name("queue name", queue)?, &check_name("key", key)?);
        let ttl = ttl.map_or(Ok(DEFAULT_TTL), Duration::try_from).ok().filter(|ttl| ttl.as_millis() > 0);
        let ttl = ttl.ok_or_else(|| Error::invalid("the ttl must be at least 1 ms"))?;
        let ttl_millis = ttl.as_millis().try_into().unwrap_or(u64::MAX);
        let command = Command::Publish { data_json: check_payload("data", data_json)?, ttl_millis };
        self.send_call(self.create_call(&actor, topic, command, Some(request_id))?).await?;
        Ok(Response::new(PublishResponse {}))
    }

    async fn get_result(&self, request: Request<GetResultRequest>) -> Reply<GetResultResponse> {
        let (actor, GetResultRequest { instance_id, stop_at_incident }) = Actor::split(request);
        let call = self.create_call(
            &actor,
            self.parse_instance_id(instance_id)?,
            Command::Watch(Watch { stop_at_incident }),
            None,
        )?;
        self.reply(GetResultResponse { outcome: encode_outcome(self.send_call(call).await?).1 })
    }

    async fn cancel(&self, request: Request<CancelRequest>) -> Reply<CancelResponse> {
        let (actor, CancelRequest { instance_id, request_id }) = Actor::split(request);
        self.change_instance(actor, instance_id, request_id, Command::Operate(Operation::Cancel)).await
    }

    async fn terminate(&self, request: Request<TerminateRequest>) -> Reply<TerminateResponse> {
        let (actor, TerminateRequest { instance_id, request_id }) = Actor::split(request);
        self.change_instance(actor, instance_id, request_id, Command::Operate(Operation::Terminate)).await
    }

    async fn pause(&self, request: Request<PauseRequest>) -> Reply<PauseResponse> {
        let (actor, PauseRequest { instance_id, request_id }) = Actor::split(request);
        self.change_instance(actor, instance_id, request_id, Command::Operate(Operation::Pause)).await
    }

    async fn unpause(&self, request: Request<UnpauseRequest>) -> Reply<UnpauseResponse> {
        let (actor, UnpauseRequest { instance_id, request_id }) = Actor::split(request);
        self.change_instance(actor, instance_id, request_id, Command::Operate(Operation::Unpause)).await
    }

    async fn delete(&self, request: Request<DeleteRequest>) -> Reply<DeleteResponse> {
        let (actor, DeleteRequest { instance_id, request_id }) = Actor::split(request);
        self.change_instance(actor, instance_id, request_id, Command::Delete).await
    }

    async fn retry(&self, request: Request<RetryRequest>) -> Reply<RetryResponse> {
        let (actor, RetryRequest { instance_id, request_id, incident_id }) = Actor::split(request);
        let operation = Operation::Retry { incident: incident_id, cause: String::new() };
        self.change_instance(actor, instance_id, request_id, Command::Operate(operation)).await
    }

    async fn skip(&self, request: Request<SkipRequest>) -> Reply<SkipResponse> {
        let (actor, SkipRequest { instance_id, request_id, incident_id, value_json }) = Actor::split(request);
        let operation = Operation::Skip {
            incident: incident_id,
            cause: String::new(),
            value_json: check_payload("value", value_json)?,
        };
        self.change_instance(actor, instance_id, request_id, Command::Operate(operation)).await
    }

    async fn set_variable(&self, request: Request<SetVariableRequest>) -> Reply<SetVariableResponse> {
        let (actor, SetVariableRequest { instance_id, request_id, name, value_json, scope }) =
            Actor::split(request);
        let operation = Operation::Set {
            variable: check_name("variable name", name)?,
            scope,
            value_json: check_payload("value", value_json)?,
        };
        self.change_instance(actor, instance_id, request_id, Command::Operate(operation)).await
    }

    async fn get_instance(&self, request: Request<GetInstanceRequest>) -> Reply<GetInstanceResponse> {
        self.reply(self.describe_instance(request.into_inner()).await?)
    }

    async fn get_history(&self, request: Request<GetHistoryRequest>) -> Reply<GetHistoryResponse> {
        self.reply(self.run_until_stopped(self.read_history(request.into_inner())).await?)
    }

    async fn list_instances(&self, request: Request<ListInstancesRequest>) -> Reply<ListInstancesResponse> {
        self.reply(self.read_list(request.into_inner()).await?)
    }

    async fn count_instances(
        &self,
        request: Request<CountInstancesRequest>,
    ) -> Reply<CountInstancesResponse> {
        self.reply(self.read_counts(request.into_inner()).await?)
    }

    async fn select_instances(
        &self,
        request: Request<SelectInstancesRequest>,
    ) -> Reply<SelectInstancesResponse> {
        self.reply(self.select_batch(request.into_inner()).await?)
    }

    async fn repair_instances(
        &self,
        request: Request<RepairInstancesRequest>,
    ) -> Reply<RepairInstancesResponse> {
        let (actor, request) = Actor::split(request);
        let (batch, template) = self.parse_repair(&actor, request)?;
        self.reply(self.run_until_stopped(self.repair_batch(batch, template)).await?)
    }
}
