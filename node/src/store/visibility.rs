//! Lists and counts of instances, for operators.

use async_trait::async_trait;

use super::{Count, Cursor, Filter, StoreResult};
use crate::model::Summary;

#[async_trait]
pub trait VisibilityStore: Send + Sync + 'static {
    /// Newest first, by creation time and then id; with an id prefix, by id.
    async fn list_instances(
        &self,
        filter: &Filter,
        after: Option<&Cursor>,
        limit: usize,
    ) -> StoreResult<Vec<Summary>>;

    async fn count_instances(&self, filter: &Filter) -> StoreResult<Vec<Count>>;
}
