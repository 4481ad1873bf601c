//! The fee of each transfer: a `charge` task, with a `refund` task as its `undo`.
//!
//! The provider is idempotent, and takes the money as soon as it gets an attempt that succeeds. So a charge counts
//! even if its worker dies, or its result comes after a cancel.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use anyhow::{Result, ensure};
use tassel_proto::v1::Status;

use super::{Bank, Delivery, TRANSFER_WORKFLOW};

/// The same for all deliveries of an attempt, as an idempotent provider would answer them.
pub(super) fn is_charge_failing(idempotency_key: &str, attempt: u32) -> bool {
    let mut hasher = DefaultHasher::new();
    idempotency_key.hash(&mut hasher);
    attempt == 1 && hasher.finish().is_multiple_of(6)
}

/// A completed transfer keeps its charge. Any other that was charged is refunded, with that charge's result.
pub(super) fn check_charge(id: &str, status: Status, deliveries: &[Delivery]) -> Result<()> {
    let is_charge =
        |it: &Delivery| it.transfer == id && it.task == "charge" && !is_charge_failing(&it.key, it.attempt);
    let refunds = Vec::from_iter(deliveries.iter().filter(|it| it.transfer == id && it.task == "refund"));
    for refund in &refunds {
        let charge = refund.charge_number.and_then(|number| deliveries.get(number));
        ensure!(
            status != Status::Completed && charge.is_some_and(is_charge),
            "a refund has no cause: {refund:?}"
        );
    }
    if let Some(charge) = deliveries.iter().find(|it| is_charge(it)) {
        ensure!(
            status == Status::Completed || !refunds.is_empty(),
            "a charge was not refunded, though its transfer is {status:?}: {charge:?}"
        );
    }
    Ok(())
}

impl Bank {
    /// Runs the bank with charges that a cancel does not wait for, and returns the checker's error.
    pub async fn run_without_cancel_timeout(self: &Arc<Self>) -> String {
        let definition = TRANSFER_WORKFLOW.replace("into: fee", "into: fee\n        cancel_timeout: 0s");
        self.deploy(&definition).await.expect("the definition is valid");
        format!("{:#}", self.run().await.err().expect("the checker finds a violation"))
    }
}
