//! Takes each call to the lane that owns its target: on this node, or over one hop to a peer.

mod routes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use self::routes::RouteTable;
use crate::admission::Admission;
use crate::lane::Lanes;
use crate::model::{Call, Code, Error, NodeAddress, Response, Result};
use crate::peer::PeerClient;

/// How long a call is retried while its target has no owner that responds. It covers a takeover.
const RETRY_TIMEOUT: Duration = Duration::from_secs(8);
const MIN_RETRY_DELAY: Duration = Duration::from_millis(5);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(100);
/// A forwarded batch ends with the call that takes it past this.
const MAX_FORWARD_BYTES: usize = 4 << 20;

pub(crate) struct Router {
    pub routes: RouteTable,
    lanes: Arc<Lanes>,
    peers: Arc<PeerClient>,
    admission: Arc<Admission>,
}

fn is_unavailable(result: &Result<Response>) -> bool {
    result.as_ref().is_err_and(|error| error.code == Code::Unavailable)
}

impl Router {
    pub fn new(lanes: Arc<Lanes>, peers: Arc<PeerClient>, admission: Arc<Admission>) -> Self {
        Self { routes: RouteTable::new(peers.node_id.clone()), lanes, peers, admission }
    }

    /// Admits the call, and retries it until the owner responds.
    pub async fn send_call(&self, call: Call) -> Result<Response> {
        let _permit = self.admission.admit_call(&call)?;
        self.send_calls(&[Arc::new(call)]).await.pop().expect("each call has a result")
    }

    /// For calls that are already admitted.
    pub async fn send_calls(&self, calls: &[Arc<Call>]) -> Vec<Result<Response>> {
        tokio::select! {
            biased;
            error = self.routes.wait_until_isolated() => vec![Err(error); calls.len()],
            results = self.call_with_retries(calls) => results,
        }
    }

    /// Makes one attempt.
    pub async fn try_calls(&self, calls: impl IntoIterator<Item = Call>) -> Vec<Result<Response>> {
        self.attempt_calls(&Vec::from_iter(calls.into_iter().map(Arc::new))).await
    }

    /// Serves calls that a peer has forwarded. They are never forwarded again.
    pub async fn serve_forwarded(&self, calls: impl Iterator<Item = Result<Call>>) -> Vec<Result<Response>> {
        let submit_call =
            |call: Call| Ok((self.admission.admit_call(&call)?, self.lanes.submit_call(Arc::new(call))));
        let submitted = Vec::from_iter(calls.map(|call| call.and_then(submit_call)));
        let mut results = Vec::with_capacity(submitted.len());
        for call in submitted {
            results.push(match call {
                Ok((_permit, response)) => wait_for_lane(response).await,
                Err(error) => Err(error),
            });
        }
        results
    }

    async fn call_with_retries(&self, calls: &[Arc<Call>]) -> Vec<Result<Response>> {
        let mut results = self.attempt_calls(calls).await;
        let (mut failing_since, mut delay) = (None, MIN_RETRY_DELAY);
        loop {
            let failed = Vec::from_iter((0..calls.len()).filter(|index| is_unavailable(&results[*index])));
            if failed.is_empty() || failing_since.get_or_insert_with(Instant::now).elapsed() > RETRY_TIMEOUT {
                return results;
            }
            _ = timeout(delay, self.routes.wait_for_change()).await;
            delay = (delay * 2).min(MAX_RETRY_DELAY);
            let (retried, started_at) =
                (Vec::from_iter(failed.iter().map(|index| calls[*index].clone())), Instant::now());
            for (index, result) in failed.into_iter().zip(self.attempt_calls(&retried).await) {
                // Admission runs before deduplication, so `Exhausted` on a retry does not prove that the first
                // attempt failed.
                if !result.as_ref().is_err_and(|error| error.code == Code::Exhausted) {
                    results[index] = result;
                }
            }
            // A call that waited long for its instance had found its owner.
            if started_at.elapsed() > RETRY_TIMEOUT {
                (failing_since, delay) = (None, MIN_RETRY_DELAY);
            }
        }
    }

    async fn attempt_calls(&self, calls: &[Arc<Call>]) -> Vec<Result<Response>> {
        let mut results = vec![Ok(Response::Done); calls.len()];
        let (mut local, mut remote) =
            (Vec::with_capacity(calls.len()), BTreeMap::<NodeAddress, Vec<usize>>::new());
        {
            let routes = self.routes.read();
            for (index, call) in calls.iter().enumerate() {
                match routes.find_remote_owner(call.target.get_partition(), &self.peers.node_id) {
                    Some(owner) => remote.entry(owner.clone()).or_default().push(index),
                    None => local.push((index, self.lanes.submit_call(call.clone()))),
                }
            }
        }
        if !remote.is_empty() {
            let forwards = remote.iter().map(|(peer, indices)| self.forward_calls(peer, calls, indices));
            join_all(forwards)
                .await
                .into_iter()
                .flatten()
                .for_each(|(index, result)| results[index] = result);
        }
        for (index, response) in local {
            results[index] = wait_for_lane(response).await;
        }
        if results.iter().any(is_unavailable) {
            self.routes.stale.notify_one();
        }
        results
    }

    async fn forward_calls(
        &self,
        peer: &NodeAddress,
        calls: &[Arc<Call>],
        mut indices: &[usize],
    ) -> Vec<(usize, Result<Response>)> {
        let mut results = Vec::with_capacity(indices.len());
        while !indices.is_empty() {
            let mut bytes = 0;
            let fits = |index: &&usize| {
                let has_capacity = bytes < MAX_FORWARD_BYTES;
                bytes += calls[**index].get_size();
                has_capacity
            };
            let batch = indices.split_off(..indices.iter().take_while(fits).count()).expect("it is a prefix");
            let batch_calls = Vec::from_iter(batch.iter().map(|index| &*calls[*index]));
            // A silent peer is given up on once it is deposed, without waiting for the connection to fail.
            let forwarded = tokio::select! {
                biased;
                result = self.peers.forward_calls(peer, batch_calls.into_iter()) => result.map_err(|error| error.to_string()),
                () = self.routes.wait_until_deposed(peer) => Err("it has lost its partitions".to_owned()),
            };
            let batch_results = forwarded.unwrap_or_else(|cause| {
                vec![
                    Err(Error::unavailable(format!("the owner at {} did not answer: {cause}", peer.address)));
                    batch.len()
                ]
            });
            results.extend(batch.iter().copied().zip(batch_results));
        }
        results
    }
}

async fn wait_for_lane(response: oneshot::Receiver<Result<Response>>) -> Result<Response> {
    response
        .await
        .unwrap_or_else(|_| Err(Error::unavailable("the instance's owner has changed, or lost the store")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Command, InstanceId, get_partition};
    use crate::peer::ScriptedTransport;
    use crate::store::Owner;

    /// `None` is a peer that does not respond.
    async fn send_call(results: &[Option<Result<(), Code>>]) -> Result<(), Code> {
        let create_result =
            |result: Result<(), Code>| result.map(|()| Response::Done).map_err(|code| Error::new(code, ""));
        let transport = Arc::new(ScriptedTransport(
            Vec::from_iter(results.iter().map(|it| it.map(create_result))).into(),
        ));
        let peers = Arc::new(PeerClient { cluster_id: "cluster".into(), node_id: "me".into(), transport });
        let router = Router::new(Lanes::new(1).0, peers, Arc::default());
        let node = NodeAddress { id: "peer".into(), address: "there".into() };
        router.routes.set_owners(&[Owner { partition: get_partition("a"), lane: "peer/0".into(), node }]);
        router
            .send_call(Call::new(InstanceId::from("a"), Command::Delete))
            .await
            .map(drop)
            .map_err(|error| error.code)
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_owner_is_a_refusal_only_if_no_attempt_may_have_taken_effect() {
        let (full, done) = (Some(Err(Code::Exhausted)), Some(Ok(())));
        assert_eq!(send_call(&[full, done]).await, Err(Code::Exhausted));
        assert_eq!(send_call(&[None, full, done]).await, Ok(()));
        assert_eq!(send_call(&[None, full]).await, Err(Code::Unavailable));
    }
}
