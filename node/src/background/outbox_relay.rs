//! Delivers the outbox rows of this node's partitions. The receiver's commit deletes each row, so a row that is still
//! there is delivered again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::reconciler::{NextRun, Reconciler};
use crate::lane::{Lanes, WorkQueue};
use crate::model::{Call, Command, Delivery, InstanceId, MAX_MESSAGES_PER_DELIVERY, Response, Result};
use crate::routing::Router;
use crate::store::{OutboxQuery, PartitionStore, StoreResult, StoredOutboxRow};

const MAX_BYTES_PER_DELIVERY: usize = 256 << 10;
const RETRY_DELAY: Duration = Duration::from_millis(50);
const FULL_INBOX_DELAY: Duration = Duration::from_millis(500);

pub(crate) struct OutboxRelay {
    pub store: Arc<dyn PartitionStore>,
    pub lanes: Arc<Lanes>,
    pub router: Arc<Router>,
}

impl OutboxRelay {
    async fn read_rows(
        &self,
        receivers: Vec<InstanceId>,
        skip_messages: bool,
    ) -> StoreResult<Vec<StoredOutboxRow>> {
        let query = OutboxQuery {
            receivers,
            skip_messages,
            rows: MAX_MESSAGES_PER_DELIVERY,
            bytes: MAX_BYTES_PER_DELIVERY,
        };
        self.store.read_outbox(&self.lanes.list_owned(), &query).await
    }

    /// One attempt only: after a failure the store must say which rows are left.
    async fn deliver_rows(&self, receiver: &InstanceId, rows: Vec<StoredOutboxRow>) -> Result<Response> {
        let deliveries =
            rows.into_iter().map(|stored| Delivery { id: stored.id, body: stored.row.body.into() });
        self.router
            .try_calls([Call::new(receiver.clone(), Command::Deliver(deliveries.collect()))])
            .await
            .remove(0)
    }
}

impl Reconciler for OutboxRelay {
    type Key = InstanceId;
    type Work = Vec<StoredOutboxRow>;

    fn get_queue(&self) -> &WorkQueue<InstanceId> {
        &self.lanes.outbox_receivers
    }

    async fn find_work(
        &self,
        receivers: Vec<InstanceId>,
    ) -> StoreResult<Vec<(InstanceId, Vec<StoredOutboxRow>)>> {
        let mut by_receiver = BTreeMap::<_, Vec<_>>::new();
        for stored in self.read_rows(receivers, false).await? {
            by_receiver.entry(stored.row.receiver.clone()).or_default().push(stored);
        }
        Ok(by_receiver.into_iter().collect())
    }

    async fn reconcile(&self, receiver: &InstanceId, rows: Vec<StoredOutboxRow>) -> NextRun {
        let bytes: usize = rows.iter().map(|stored| stored.row.body.len()).sum();
        let may_have_more = rows.len() >= MAX_MESSAGES_PER_DELIVERY || bytes >= MAX_BYTES_PER_DELIVERY;
        match self.deliver_rows(receiver, rows).await {
            Ok(Response::Delayed) => {
                // Cancellations and results must not wait behind messages.
                if may_have_more
                    && let Ok(urgent) = self.read_rows(vec![receiver.clone()], true).await
                    && !urgent.is_empty()
                    && self.deliver_rows(receiver, urgent).await == Ok(Response::Done)
                {
                    return NextRun::Now;
                }
                NextRun::After(FULL_INBOX_DELAY)
            }
            Ok(_) if may_have_more => NextRun::Now,
            Ok(_) => NextRun::WhenQueued,
            Err(_) => NextRun::After(RETRY_DELAY),
        }
    }
}
