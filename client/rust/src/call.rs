use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::*;
use crate::{Client, Error, Repeatable, Rpc, json};

/// A call that has not been made yet: set its options, then await it.
#[must_use = "a call is made only when it is awaited"]
pub struct Call<R> {
    client: Client,
    request: serde_json::Result<R>,
}

impl<R: Rpc> Call<R> {
    pub(crate) fn new(client: &Client, request: R) -> Self {
        Self { client: client.clone(), request: Ok(request) }
    }

    /// A call with a payload. If that cannot be written as JSON, awaiting the call says so.
    pub(crate) fn carrying(
        client: &Client,
        payload: &impl Serialize,
        build: impl FnOnce(String) -> R,
    ) -> Self {
        Self { client: client.clone(), request: json::encode(payload).map(build) }
    }

    fn with(mut self, change: impl FnOnce(&mut R)) -> Self {
        if let Ok(request) = &mut self.request {
            change(request);
        }
        self
    }

    async fn make(self) -> Result<R::Response, Error> {
        self.client.call(self.request?).await
    }
}

impl<R: Rpc> IntoFuture for Call<R> {
    type Output = Result<R::Response, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.make())
    }
}

impl<R: Repeatable> Call<R> {
    /// Makes the call take effect once even if your program restarts and makes it again, within 24 hours.
    pub fn request_id(self, id: impl Into<String>) -> Self {
        self.with(|request| {
            if let Some(request_id) = request.id_mut() {
                *request_id = id.into();
            }
        })
    }
}

impl Call<DeployRequest> {
    /// The name that error messages give the definition.
    pub fn file_name(self, name: impl Into<String>) -> Self {
        self.with(|request| request.file_name = name.into())
    }
}

impl Call<StartRequest> {
    /// The instance's id, by default a new UUID. Starting it again with the same workflow and input starts
    /// nothing.
    pub fn id(self, id: impl Into<String>) -> Self {
        self.with(|request| request.instance_id = id.into())
    }

    /// Starts this version instead of the newest.
    pub fn version(self, version: u32) -> Self {
        self.with(|request| request.version = version)
    }

    /// Starts the instance and waits for its output, in one round trip. It waits on through an incident.
    pub async fn result<T: DeserializeOwned>(self) -> Result<T, Error> {
        let response = self.with(|request| request.wait = true).make().await?;
        json::output(&response.instance_id, response.outcome.unwrap_or_default())
    }
}

impl Call<SendRequest> {
    /// First starts the instance if it is missing, in the same commit as the message.
    pub fn or_start(self, workflow: impl Into<String>, input: &impl Serialize) -> Self {
        let request = self.request.and_then(|request| {
            let input_json = json::encode(input)?;
            let start = send_request::Start { workflow: workflow.into(), input_json };
            Ok(SendRequest { start: Some(start), ..request })
        });
        Self { request, ..self }
    }

    /// Sends the message and waits for the workflow's `reply`.
    pub async fn reply<T: DeserializeOwned>(self) -> Result<T, Error> {
        let response = self.with(|request| request.wait = true).make().await?;
        Ok(json::decode(&response.reply_json)?)
    }
}

impl Call<PublishRequest> {
    /// How long the message waits for a receiver. The default is 24 hours.
    pub fn ttl(self, ttl: Duration) -> Self {
        let longest = prost_types::Duration { seconds: i64::MAX, nanos: 0 };
        self.with(|request| request.ttl = Some(ttl.try_into().unwrap_or(longest)))
    }
}

impl Call<RetryRequest> {
    /// Retries this incident instead of every open one.
    pub fn incident(self, id: impl Into<Option<u64>>) -> Self {
        self.with(|request| request.incident_id = id.into())
    }
}

impl Call<SkipRequest> {
    /// Skips this incident instead of every open one.
    pub fn incident(self, id: impl Into<Option<u64>>) -> Self {
        self.with(|request| request.incident_id = id.into())
    }
}

impl Call<SetVariableRequest> {
    /// Chooses among several live variables of one name.
    pub fn scope(self, scope: impl Into<Option<u64>>) -> Self {
        self.with(|request| request.scope = scope.into())
    }
}
