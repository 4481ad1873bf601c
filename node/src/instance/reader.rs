//! Restores instances from their rows and chunks.

use std::sync::Arc;

use tassel_engine::{Chunk, ChunkSearch, Instance, RestoreError, TRANSIENT_CHUNKS};

use super::chunk_loading::complete_search;
use crate::admission::{Admission, LARGE_BYTES};
use crate::catalog::Catalog;
use crate::model::{Code, Error, InstanceId, Result, Summary, catch_panic};
use crate::store::{InstanceRow, PartitionStore};

#[derive(Clone)]
pub(crate) struct InstanceReader {
    pub store: Arc<dyn PartitionStore>,
    pub catalog: Arc<Catalog>,
    pub admission: Arc<Admission>,
}

/// Runs `work` on a blocking thread if `bytes` is large, so that this thread still serves calls, pings and leases.
pub(crate) async fn run_sized_work<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    if bytes < LARGE_BYTES {
        return catch_panic(work);
    }
    tokio::task::spawn_blocking(|| catch_panic(work)).await.unwrap_or_else(|_| Err(Error::shutting_down()))
}

impl InstanceReader {
    pub async fn load_row(&self, id: &InstanceId) -> Result<InstanceRow> {
        let _permit = self.admission.lookups.acquire().await;
        let mut loaded = self.store.load(std::slice::from_ref(id), &[]).await?;
        loaded.instances.pop().ok_or_else(|| Error::no_instance(id))
    }

    /// Applies `inspect` to the committed state of an instance that its owner may be changing meanwhile. The inner
    /// error says why the instance is unreadable.
    pub async fn inspect_instance<T: Send + 'static>(
        &self,
        id: &InstanceId,
        inspect: fn(Instance) -> T,
    ) -> Result<(InstanceRow, Result<T>)> {
        let row = self.load_row(id).await?;
        let _permit = self.admission.acquire_read_permit(Instance::size_with_chunks(&row.snapshot)).await;
        // A commit may replace transient chunks at any moment, so the row is read again, in their transaction.
        let (row, chunks) = match Instance::has_transient_chunks(&row.snapshot) {
            true => self
                .store
                .load_with_chunks(id, TRANSIENT_CHUNKS)
                .await?
                .ok_or_else(|| Error::no_instance(id))?,
            false => (row, Vec::new()),
        };
        let chunks =
            complete_search(&*self.store, id, ChunkSearch::for_snapshot(&row.snapshot), chunks).await?;
        match self.restore_instance(&row, chunks, inspect).await {
            Err(error) if error.is_transient() => Err(error),
            Err(error) => self.check_not_deleted(&row).await.map(|()| (row, Err(error))),
            inspected => Ok((row, inspected)),
        }
    }

    /// Permanent chunks and history pages go only with their instance. So one that is missing means corruption, unless
    /// the instance has been deleted since `row` was read.
    pub(super) async fn check_not_deleted(&self, row: &InstanceRow) -> Result<()> {
        let is_same = self.load_row(&row.summary.id).await?.summary.created_at == row.summary.created_at;
        if is_same { Ok(()) } else { Err(Error::no_instance(&row.summary.id)) }
    }

    /// Fails with `Unavailable` if the store does, `Unsupported` if the snapshot or definition needs a newer node,
    /// `WrongState` if it needs other extensions, and another code if it is corrupt.
    pub async fn restore_instance<T: Send + 'static>(
        &self,
        row: &InstanceRow,
        chunks: Vec<Chunk>,
        inspect: fn(Instance) -> T,
    ) -> Result<T> {
        let Summary { id, workflow, version, .. } = row.summary.clone();
        let program = self.catalog.get_program(&self.catalog.get_version(&workflow, version).await?).await?;
        let (snapshot, bytes) = (row.snapshot.clone(), Instance::size_with_chunks(&row.snapshot));
        let restore = move || {
            let instance = Instance::restore(program, id.into(), version, &snapshot, &chunks);
            drop(chunks);
            instance.map(inspect)
        };
        run_sized_work(bytes, restore).await?.map_err(|error| match error {
            RestoreError::NewerFormat { .. } => Error::new(Code::Unsupported, error.to_string()),
            RestoreError::OtherLayout { .. } => Error::new(Code::WrongState, error.to_string()),
            RestoreError::Corrupt(_) => {
                Error::new(Code::Internal, format!("the snapshot is unreadable: {error}"))
            }
        })
    }
}
