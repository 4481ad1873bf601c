use futures_util::{Stream, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::*;
use crate::client::PAGE_SIZE;
use crate::{Call, Client, Error, json};

/// A handle on one workflow instance, from [`Client::instance`].
///
/// ```no_run
/// # async fn example(client: tassel_client::Client) -> Result<(), tassel_client::Error> {
/// let cart = client.instance("cart-7");
/// let total: u64 = cart.send("add", &"A1").or_start("cart", &()).reply().await?;
/// cart.resume("checkout", &true).request_id("checkout-7").await?;
/// let receipt: String = cart.result().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Instance {
    client: Client,
    id: String,
}

/// A request about this instance, with defaults for the fields that are not given.
macro_rules! about {
    ($instance:ident, $request:ident { $($field:ident),* }) => {
        $request { instance_id: $instance.id.clone(), $($field,)* ..Default::default() }
    };
}

impl Instance {
    pub(crate) fn new(client: Client, id: String) -> Self {
        Self { client, id }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Adds a message to one of its queues.
    pub fn send(&self, queue: impl Into<String>, data: &impl Serialize) -> Call<SendRequest> {
        let queue = queue.into();
        Call::carrying(&self.client, data, |data_json| about!(self, SendRequest { queue, data_json }))
    }

    /// Resumes a bookmark that it waits on now.
    pub fn resume(&self, bookmark: impl Into<String>, data: &impl Serialize) -> Call<ResumeRequest> {
        let bookmark = bookmark.into();
        Call::carrying(&self.client, data, |data_json| about!(self, ResumeRequest { bookmark, data_json }))
    }

    /// Waits for its output, through any incident.
    pub async fn result<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let response = self.client.call(about!(self, GetResultRequest {})).await?;
        json::output(&self.id, response.outcome.unwrap_or_default())
    }

    /// Waits until it has ended or has an incident.
    pub async fn outcome(&self) -> Result<Outcome, Error> {
        let request = GetResultRequest { instance_id: self.id.clone(), stop_at_incident: true };
        Ok(self.client.call(request).await?.outcome.unwrap_or_default())
    }

    /// Its committed state: its variables and what it waits for.
    pub async fn get(&self) -> Result<GetInstanceResponse, Error> {
        self.client.call(GetInstanceRequest { instance_id: self.id.clone() }).await
    }

    /// Its history so far, oldest first.
    pub fn history(&self) -> impl Stream<Item = Result<HistoryEntry, Error>> + Unpin + use<> {
        self.entries(false)
    }

    /// Its history so far, then each new entry, until it has ended.
    pub fn follow(&self) -> impl Stream<Item = Result<HistoryEntry, Error>> + Unpin + use<> {
        self.entries(true)
    }

    fn entries(&self, wait: bool) -> impl Stream<Item = Result<HistoryEntry, Error>> + Unpin + use<> {
        let this = self.clone();
        let pages = stream::try_unfold(Some(0), move |after| {
            let Self { client, id: instance_id } = this.clone();
            async move {
                let Some(after) = after else { return Ok::<_, Error>(None) };
                let request = GetHistoryRequest { instance_id, after, page_size: PAGE_SIZE, wait };
                let page = client.call(request).await?;
                let read = page.entries.last().map_or(after, |entry| entry.number);
                let is_live = matches!(page.status(), Status::Running | Status::Incident | Status::Paused);
                let next = (read < page.last_number || wait && is_live).then_some(read);
                Ok(Some((stream::iter(page.entries.into_iter().map(Ok)), next)))
            }
        });
        Box::pin(pages.try_flatten())
    }

    /// Makes it unwind, undo its completed work and end as cancelled.
    pub fn cancel(&self) -> Call<CancelRequest> {
        Call::new(&self.client, about!(self, CancelRequest {}))
    }

    /// Ends it at once, running nothing.
    pub fn terminate(&self) -> Call<TerminateRequest> {
        Call::new(&self.client, about!(self, TerminateRequest {}))
    }

    /// Holds it still. Messages, task results and due timers wait, in order.
    pub fn pause(&self) -> Call<PauseRequest> {
        Call::new(&self.client, about!(self, PauseRequest {}))
    }

    /// Lets it go on after a pause.
    pub fn unpause(&self) -> Call<UnpauseRequest> {
        Call::new(&self.client, about!(self, UnpauseRequest {}))
    }

    /// Repeats what failed in its incidents.
    pub fn retry(&self) -> Call<RetryRequest> {
        Call::new(&self.client, about!(self, RetryRequest {}))
    }

    /// Goes on after the steps that failed in its incidents, giving their `into` this value.
    pub fn skip(&self, value: &impl Serialize) -> Call<SkipRequest> {
        Call::carrying(&self.client, value, |value_json| about!(self, SkipRequest { value_json }))
    }

    /// Assigns to one of its variables.
    pub fn set(&self, name: impl Into<String>, value: &impl Serialize) -> Call<SetVariableRequest> {
        let name = name.into();
        Call::carrying(&self.client, value, |value_json| {
            about!(self, SetVariableRequest { name, value_json })
        })
    }

    /// Removes it and its history, once it has ended.
    pub fn delete(&self) -> Call<DeleteRequest> {
        Call::new(&self.client, about!(self, DeleteRequest {}))
    }
}
