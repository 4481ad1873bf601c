//! `ClusterService`.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use tassel_proto::v1::cluster_service_server::ClusterService;
use tassel_proto::v1::*;
use tokio::time::timeout;
use tonic::{Request, Response};

use super::convert::{next_page, page_size, timestamp};
use super::{Api, Reply};
use crate::model::{Error, NodeAddress, PARTITIONS, TaskName};
use crate::tasks::QueueStats;

const STATS_TIMEOUT: Duration = Duration::from_secs(2);

#[tonic::async_trait]
impl ClusterService for Api {
    async fn get_cluster(&self, _: Request<GetClusterRequest>) -> Reply<GetClusterResponse> {
        let known = self.cluster.list_members().into_iter().chain([self.node.clone()]);
        let mut counts: BTreeMap<_, u32> = known.map(|node| (node.address, 0)).collect();
        for owner in self.store.list_owners().await.map_err(Error::from)? {
            *counts.entry(owner.node.address).or_default() += 1;
        }
        Ok(Response::new(GetClusterResponse {
            cluster_id: self.store.cluster_id().to_owned(),
            partitions: PARTITIONS.into(),
            nodes: counts
                .into_iter()
                .map(|(address, partitions)| Node { address: address.to_string(), partitions })
                .collect(),
        }))
    }

    async fn list_task_queues(
        &self,
        request: Request<ListTaskQueuesRequest>,
    ) -> Reply<ListTaskQueuesResponse> {
        let request = request.into_inner();
        let get_stats = async |peer: NodeAddress| {
            let stats = timeout(STATS_TIMEOUT, self.peers.get_queue_stats(&peer)).await;
            (peer.address, stats.ok().and_then(Result::ok).unwrap_or_default())
        };
        let mut nodes = join_all(Vec::from_iter(self.cluster.list_peers().into_iter().map(&get_stats))).await;
        nodes.push((self.node.address.clone(), self.workers.get_queue_stats().await.into_iter().collect()));
        let mut totals = BTreeMap::<TaskName, (QueueStats, Vec<task_queue::Worker>)>::new();
        for (node, queues) in nodes {
            for (name, stats) in queues.into_iter().filter(|(name, _)| **name > *request.page_token) {
                let (total, workers) = totals.entry(name).or_default();
                total.add_waiting(stats.waiting_count, stats.oldest_scheduled_at);
                total.running_count += stats.running_count;
                workers.extend(stats.workers.into_iter().map(|it| task_queue::Worker {
                    name: it.name,
                    slots: it.slots,
                    node: node.to_string(),
                }));
            }
        }
        let mut queues = Vec::from_iter(totals.into_iter().map(|(name, (total, workers))| TaskQueue {
            task: name.to_string(),
            waiting: total.waiting_count,
            running: total.running_count,
            oldest_time: total.oldest_scheduled_at.and_then(timestamp),
            workers,
        }));
        let next_page_token = next_page(&mut queues, page_size(request.page_size), |last| last.task.clone());
        Ok(Response::new(ListTaskQueuesResponse { queues, next_page_token }))
    }
}
