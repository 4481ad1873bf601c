//! The requests that this node makes of its peers.

use std::sync::Arc;

use tassel_proto::peer::exchange_request::Subject;
use tassel_proto::peer::{self as wire, ExchangeRequest, ExchangeResponse};

use super::{PeerError, Transport, codec};
use crate::model::{Call, NodeAddress, Response, Result, TaskName};
use crate::tasks::{QueueStats, ReadyTask};
use crate::telemetry::Trace;

#[derive(Clone, Copy, Default)]
pub(crate) struct Ping {
    /// Partitions have changed owners, or should.
    pub rebalance: bool,
    /// A definition was deployed, which the peer reads before it responds.
    pub deployed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Condition {
    Serving,
    /// It is handing its partitions over.
    Leaving,
    /// It cannot reach the store.
    CutOff,
}

pub(crate) struct PeerClient {
    pub cluster_id: String,
    pub node_id: Arc<str>,
    pub transport: Arc<dyn Transport>,
}

impl PeerClient {
    /// Returns one result for each call.
    pub async fn forward_calls(
        &self,
        peer: &NodeAddress,
        calls: impl Iterator<Item = &Call>,
    ) -> Result<Vec<Result<Response>>, PeerError> {
        let (mut calls, mut spans) = (Vec::from_iter(calls.map(codec::encode_call)), Vec::new());
        for call in calls.iter_mut().filter(|call| !call.traceparent.is_empty()) {
            let span = spans.push_mut(Trace::resume(&call.traceparent).open_forward_span(&peer.address));
            span.traceparent().clone_into(&mut call.traceparent);
        }
        let expected_count = calls.len();
        let responses = self.exchange(peer, Subject::Calls(wire::Calls { calls })).await?.responses;
        if responses.len() != expected_count {
            let actual_count = responses.len();
            return Err(PeerError::Silent(format!(
                "it gave {actual_count} responses to {expected_count} calls"
            )));
        }
        Ok(responses.into_iter().map(codec::decode_response).collect())
    }

    /// Borrows tasks. The peer waits briefly for some.
    pub async fn poll_tasks(
        &self,
        peer: &NodeAddress,
        names: &[TaskName],
        max_count: usize,
    ) -> Result<Vec<ReadyTask>, PeerError> {
        let names = names.iter().map(TaskName::to_string).collect();
        let request = wire::PollTasks { names, max_count: max_count.try_into().unwrap_or(u32::MAX) };
        Ok(self
            .exchange(peer, Subject::PollTasks(request))
            .await?
            .tasks
            .into_iter()
            .filter_map(codec::decode_task)
            .collect())
    }

    pub async fn ping(
        &self,
        peer: &NodeAddress,
        Ping { rebalance, deployed }: Ping,
    ) -> Result<Condition, PeerError> {
        let response = self.exchange(peer, Subject::Ping(wire::Ping { rebalance, deployed })).await?;
        Ok(codec::decode_condition(response.condition()))
    }

    pub async fn get_queue_stats(
        &self,
        peer: &NodeAddress,
    ) -> Result<Vec<(TaskName, QueueStats)>, PeerError> {
        let response = self.exchange(peer, Subject::GetQueueStats(wire::Empty {})).await?;
        Ok(response.queues.into_iter().map(codec::decode_queue_stats).collect())
    }

    /// Returns whether the session is open.
    pub async fn forward_heartbeat(&self, peer: &NodeAddress, session_id: &str) -> Result<bool, PeerError> {
        Ok(self.exchange(peer, Subject::SessionHeartbeat(session_id.to_owned())).await?.is_session_open)
    }

    async fn exchange(&self, peer: &NodeAddress, subject: Subject) -> Result<ExchangeResponse, PeerError> {
        let (cluster_id, node_id, sender_id) =
            (self.cluster_id.clone(), peer.id.to_string(), self.node_id.to_string());
        let request = ExchangeRequest { cluster_id, node_id, sender_id, subject: Some(subject) };
        match self.transport.exchange(&peer.address, request).await? {
            response if response.unknown_sender => Err(PeerError::OtherStore),
            response if !response.store_error.is_empty() => Err(PeerError::Silent(response.store_error)),
            response if response.misdirected => {
                Err(PeerError::Gone("another node has its address".to_owned()))
            }
            response => Ok(response),
        }
    }
}
