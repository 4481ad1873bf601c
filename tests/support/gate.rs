use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::wait_until;

/// Keeps tasks running in a worker until the test lets them end.
#[derive(Clone, Default)]
pub struct Gate {
    arrivals: Arc<Mutex<Vec<String>>>,
    opened: CancellationToken,
}

impl Gate {
    /// Notes the instance, and returns once the gate is open.
    pub async fn pass(self, instance: String) {
        self.arrivals.lock().unwrap().push(instance);
        self.opened.cancelled().await;
    }

    /// An instance is listed once for each time that its task ran.
    pub fn arrivals(&self) -> Vec<String> {
        self.arrivals.lock().unwrap().clone()
    }

    /// Waits for the tasks of this many instances.
    pub async fn holds(&self, instances: usize) {
        let count = || std::collections::HashSet::<String>::from_iter(self.arrivals()).len();
        wait_until(&format!("tasks of {instances} instances run"), async || count() >= instances).await;
    }

    pub fn open(&self) {
        self.opened.cancel();
    }
}
