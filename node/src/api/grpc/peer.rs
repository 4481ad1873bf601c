//! What this node does for its peers.

use tassel_proto::peer::exchange_request::Subject;
use tassel_proto::peer::{ExchangeRequest, ExchangeResponse};

use super::Api;
use crate::model::TaskName;
use crate::peer::{PeerHandler, Ping, codec};

impl PeerHandler for Api {
    async fn handle_exchange(&self, request: ExchangeRequest) -> ExchangeResponse {
        // A node of store format 3 knows only `misdirected`, and would take any other refusal for a success.
        let refusal = ExchangeResponse { misdirected: true, ..ExchangeResponse::default() };
        if request.cluster_id != self.store.cluster_id() || request.node_id != *self.node.id {
            return refusal;
        }
        match self.cluster.is_known_sender(&request.sender_id).await {
            Ok(true) => {}
            Ok(false) => return ExchangeResponse { unknown_sender: true, ..refusal },
            Err(error) => return ExchangeResponse { store_error: error.to_string(), ..refusal },
        }
        let mut response = ExchangeResponse::default();
        match request.subject {
            Some(Subject::Calls(batch)) => {
                let results =
                    self.router.serve_forwarded(batch.calls.into_iter().map(codec::decode_call)).await;
                response.responses = results.into_iter().map(codec::encode_response).collect();
            }
            Some(Subject::PollTasks(poll)) => {
                let names = Vec::from_iter(poll.names.into_iter().map(TaskName::from));
                let tasks = self.workers.lend_tasks(&names, poll.max_count as usize).await;
                response.tasks = tasks.into_iter().map(codec::encode_task).collect();
            }
            Some(Subject::Ping(ping)) => {
                let condition = self
                    .cluster
                    .handle_ping(Ping { rebalance: ping.rebalance, deployed: ping.deployed })
                    .await;
                response.set_condition(codec::encode_condition(condition));
            }
            Some(Subject::GetQueueStats(_)) => {
                response.queues =
                    self.workers.get_queue_stats().await.into_iter().map(codec::encode_queue_stats).collect();
            }
            Some(Subject::SessionHeartbeat(session_id)) => {
                response.is_session_open = self.workers.heartbeats.record_heartbeat(&session_id);
            }
            None => {}
        }
        response
    }
}
