//! What a lane needs of the services that an embedding program has registered.

use tassel_engine::{BatchItem, Entry, Subscription};

use crate::model::InstanceId;
use crate::store::{Committed, Statement, StoreResult};

/// No method blocks or panics.
pub(crate) trait Extensions: Send + Sync {
    fn observe_entries(&self, entries: &[(InstanceId, Entry)]);

    fn set_subscribed(&self, instance: InstanceId, subscription: Subscription, is_subscribed: bool);

    /// An error rejects the work batch.
    fn plan_statements(&self, items: &[BatchItem]) -> Result<Vec<Statement>, String>;

    fn report_work_batch(&self, items: &[BatchItem], result: &StoreResult<Committed>);
}
