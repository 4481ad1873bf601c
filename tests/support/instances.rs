//! What tests ask about instances all the time.

use std::fmt::Debug;

use futures_util::TryStreamExt;
use serde_json::Value;
use tassel_client::api::{Outcome, Status};
use tassel_client::{Client, Code, Error};

use super::{bounded, wait_for_value, wait_until};

/// Waits for an instance to complete. An incident or another end fails the test at once.
pub async fn output(client: &Client, id: &str) -> Value {
    let outcome = bounded(&format!("`{id}` ends"), client.instance(id).outcome()).await.unwrap();
    assert_eq!(outcome.status(), Status::Completed, "`{id}`: {:?}", outcome.error);
    serde_json::from_str(&outcome.output_json).unwrap()
}

pub async fn status(client: &Client, id: &str) -> Status {
    client.instance(id).get().await.unwrap().outcome.unwrap().status()
}

/// The instance need not exist yet.
pub async fn wait_for_status(client: &Client, id: &str, status: Status) -> Outcome {
    wait_for_value(&format!("`{id}` is {status:?}"), async || {
        let outcome = client.instance(id).get().await.ok()?.outcome?;
        assert!(outcome.status() == status || outcome.status() < Status::Completed, "`{id}`: {outcome:?}");
        (outcome.status() == status).then_some(outcome)
    })
    .await
}

/// Waits until an instance, which need not exist yet, waits for the task, queue, bookmark or child `name`.
pub async fn wait_until_waiting(client: &Client, id: &str, name: &str) {
    wait_until(&format!("`{id}` waits for `{name}`"), async || {
        client.instance(id).get().await.is_ok_and(|state| state.waits.iter().any(|wait| wait.name == name))
    })
    .await;
}

/// The data of an instance's history entries of one kind.
pub async fn history(client: &Client, id: &str, kind: &str) -> Vec<Value> {
    let entries: Vec<_> = client.instance(id).history().try_collect().await.unwrap();
    let entries = entries.iter().filter(|entry| entry.kind == kind);
    entries.map(|entry| serde_json::from_str(&entry.data_json).unwrap_or_default()).collect()
}

/// Expects a node to refuse the call, and returns the code.
pub async fn refusal<T: Debug>(call: impl IntoFuture<Output = Result<T, Error>>) -> Code {
    let error = bounded("a refusal", call).await.unwrap_err();
    error.code().unwrap_or_else(|| panic!("this is no refusal: {error}"))
}
