//! Ties each request message to its method, and to what makes it safe to repeat.

use tassel_proto::MAX_MESSAGE_BYTES;
use tonic::transport::Channel;
use tonic::{Request, Status};
use uuid::Uuid;

use crate::api::cluster_service_client::ClusterServiceClient;
use crate::api::instance_service_client::InstanceServiceClient;
use crate::api::worker_service_client::WorkerServiceClient;
use crate::api::workflow_service_client::WorkflowServiceClient;
use crate::api::*;

/// A request that [`Client::call`](crate::Client::call) can make.
pub trait Rpc: Clone + Send + Sync + 'static {
    type Response: Send;

    #[doc(hidden)]
    fn send(
        channel: Channel,
        request: Request<Self>,
    ) -> impl Future<Output = Result<Self::Response, Status>> + Send;

    /// The id by which a node knows a repeated call.
    #[doc(hidden)]
    fn id_mut(&mut self) -> Option<&mut String> {
        None
    }

    /// Whether the answer may rightly take for ever.
    #[doc(hidden)]
    fn waits(&self) -> bool {
        false
    }
}

/// A request that has a request id.
pub trait Repeatable: Rpc {}

/// Gives the request an id, unless it has one or needs none.
pub(crate) fn identify(request: &mut impl Rpc) {
    if let Some(id) = request.id_mut().filter(|id| id.is_empty()) {
        *id = Uuid::now_v7().to_string();
    }
}

macro_rules! service {
    ($stub:ident: $(
        $method:ident($request:ty) -> $response:ty $(, id $id:ident)? $(, waits $waits:expr)?;
    )*) => {$(
        impl Rpc for $request {
            type Response = $response;

            async fn send(channel: Channel, request: Request<Self>) -> Result<$response, Status> {
                let mut stub = $stub::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
                Ok(stub.$method(request).await?.into_inner())
            }

            $(fn id_mut(&mut self) -> Option<&mut String> {
                Some(&mut self.$id)
            })?

            $(fn waits(&self) -> bool {
                let waits: fn(&Self) -> bool = $waits;
                waits(self)
            })?
        }

        $(repeatable!($id, $request);)?
    )*};
}

macro_rules! repeatable {
    (request_id, $request:ty) => {
        impl Repeatable for $request {}
    };
    (instance_id, $request:ty) => {};
}

service! { WorkflowServiceClient:
    deploy(DeployRequest) -> DeployResponse;
    deploy_all(DeployAllRequest) -> DeployAllResponse;
    get_workflow(GetWorkflowRequest) -> GetWorkflowResponse;
    list_workflows(ListWorkflowsRequest) -> ListWorkflowsResponse;
}

service! { InstanceServiceClient:
    start(StartRequest) -> StartResponse, id instance_id, waits |request| request.wait;
    send(SendRequest) -> SendResponse, id request_id, waits |request| request.wait;
    resume(ResumeRequest) -> ResumeResponse, id request_id;
    publish(PublishRequest) -> PublishResponse, id request_id;
    get_result(GetResultRequest) -> GetResultResponse, waits |_| true;
    get_instance(GetInstanceRequest) -> GetInstanceResponse;
    get_history(GetHistoryRequest) -> GetHistoryResponse, waits |request| request.wait;
    list_instances(ListInstancesRequest) -> ListInstancesResponse;
    count_instances(CountInstancesRequest) -> CountInstancesResponse;
    cancel(CancelRequest) -> CancelResponse, id request_id;
    terminate(TerminateRequest) -> TerminateResponse, id request_id;
    retry(RetryRequest) -> RetryResponse, id request_id;
    skip(SkipRequest) -> SkipResponse, id request_id;
    pause(PauseRequest) -> PauseResponse, id request_id;
    unpause(UnpauseRequest) -> UnpauseResponse, id request_id;
    set_variable(SetVariableRequest) -> SetVariableResponse, id request_id;
    delete(DeleteRequest) -> DeleteResponse, id request_id;
    select_instances(SelectInstancesRequest) -> SelectInstancesResponse;
    repair_instances(RepairInstancesRequest) -> RepairInstancesResponse, id request_id;
}

service! { WorkerServiceClient:
    poll_tasks(PollTasksRequest) -> PollTasksResponse, waits |_| true;
    report_results(ReportResultsRequest) -> ReportResultsResponse;
    heartbeat(HeartbeatRequest) -> HeartbeatResponse;
    heartbeat_session(HeartbeatSessionRequest) -> HeartbeatSessionResponse;
}

service! { ClusterServiceClient:
    get_cluster(GetClusterRequest) -> GetClusterResponse;
    list_task_queues(ListTaskQueuesRequest) -> ListTaskQueuesResponse;
}
