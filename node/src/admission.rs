//! Bounds the memory that calls hold, so that past capacity they are refused at once.

use std::sync::Arc;

use tassel_engine::limits::INSTANCE_BYTES;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::model::{AdmissionClass, Call, Code, Error, Result};

/// What a call holds beside its payload: its stream, its future and its job.
const CALL_BYTES: usize = 8 << 10;
/// A request or response up to this size needs no permit while it is transferred.
pub(crate) const SMALL_BYTES: usize = 16 << 10;
/// From this size on, reading a value or an instance takes milliseconds.
pub(crate) const LARGE_BYTES: usize = 1 << 20;
/// The store serves reads in order, so this is how many can be ahead of a lane's.
const MAX_CONCURRENT_LOOKUPS: usize = 32;

/// Each class of call has its own budget, so that none starves another. Above all, waiting calls must not block the
/// calls that would end their wait.
pub(crate) struct Admission {
    pub requests: MemoryBudget,
    pub working: MemoryBudget,
    pub waiting: MemoryBudget,
    pub reading: MemoryBudget,
    pub renewing: MemoryBudget,
    pub responses: MemoryBudget,
    pub lookups: Semaphore,
    large_reads: Semaphore,
}

#[derive(Clone)]
pub(crate) struct MemoryBudget {
    free: Arc<Semaphore>,
    bytes: usize,
    /// What it holds, for error messages.
    description: &'static str,
}

/// Part of a budget, until it is dropped.
pub(crate) type MemoryPermit = OwnedSemaphorePermit;

/// A response's permit. It is an extension of the response until the server ties it to the encoded bytes.
#[derive(Clone)]
pub(crate) struct ResponsePermit {
    _permit: Arc<MemoryPermit>,
}

pub(crate) fn attach_permit<T>(permit: Option<MemoryPermit>, message: T) -> tonic::Response<T> {
    let mut response = tonic::Response::new(message);
    if let Some(permit) = permit {
        response.extensions_mut().insert(ResponsePermit { _permit: Arc::new(permit) });
    }
    response
}

impl MemoryBudget {
    fn new(mebibytes: usize, description: &'static str) -> Self {
        Self { free: Arc::new(Semaphore::new(mebibytes << 20)), bytes: mebibytes << 20, description }
    }

    /// Grants at most half of what is free, so that large calls never starve smaller ones.
    pub fn reserve(&self, bytes: usize) -> Result<MemoryPermit> {
        let bytes = (CALL_BYTES + bytes).min(self.bytes / 3);
        let fits = bytes <= self.free.available_permits() / 2;
        fits.then(|| self.free.clone().try_acquire_many_owned(bytes as u32).ok()).flatten().ok_or_else(|| {
            Error::new(
                Code::Exhausted,
                format!("the node has too many {}: try again later", self.description),
            )
        })
    }

    pub fn reserve_unless_small(&self, bytes: usize) -> Result<Option<MemoryPermit>> {
        (bytes > SMALL_BYTES).then(|| self.reserve(bytes)).transpose()
    }

    #[cfg(test)]
    pub fn is_in_use(&self) -> bool {
        self.free.available_permits() < self.bytes
    }
}

impl Default for Admission {
    fn default() -> Self {
        Self {
            requests: MemoryBudget::new(96, "large requests arriving"),
            working: MemoryBudget::new(96, "calls in progress"),
            waiting: MemoryBudget::new(192, "calls waiting"),
            reading: MemoryBudget::new(32, "reads in progress"),
            renewing: MemoryBudget::new(96, "lease renewals in progress"),
            responses: MemoryBudget::new(96, "large answers that their callers have not read"),
            lookups: Semaphore::new(MAX_CONCURRENT_LOOKUPS),
            large_reads: Semaphore::new(INSTANCE_BYTES / 2),
        }
    }
}

impl Admission {
    pub fn admit_call(&self, call: &Call) -> Result<Option<MemoryPermit>> {
        let budget = match call.command.get_policy().admission {
            AdmissionClass::Working => &self.working,
            AdmissionClass::Waiting => &self.waiting,
            AdmissionClass::Exempt => return Ok(None),
        };
        budget.reserve(call.get_size()).map(Some)
    }

    /// The call may have taken effect by now, so a full budget is `Unavailable`, which the caller retries.
    pub fn admit_response(&self, bytes: usize) -> Result<Option<MemoryPermit>> {
        self.responses.reserve_unless_small(bytes).map_err(|error| Error::unavailable(error.message))
    }

    /// Waits until a caller may read `bytes` from the store. A caller that holds a permit must not wait for another.
    pub async fn acquire_read_permit(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        if bytes < LARGE_BYTES {
            return None;
        }
        self.large_reads.acquire_many(bytes.min(INSTANCE_BYTES / 2) as u32).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn larger_calls_leave_capacity_for_smaller_ones_and_any_size_fits_alone() {
        let budget = MemoryBudget::new(96, "calls");
        let fill_budget = |bytes| Vec::from_iter(std::iter::from_fn(|| budget.reserve(bytes).ok()));
        let permits = [80 << 20, 4 << 20, 60_000, 0].map(fill_budget);
        assert!(permits.iter().all(|permits| !permits.is_empty()));
        assert_eq!(budget.reserve(0).unwrap_err().code, Code::Exhausted);
        drop(permits);
        assert_eq!(budget.free.available_permits(), 96 << 20);
    }
}
