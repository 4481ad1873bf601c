//! What a program that embeds a node can plug in beside its activities.

use std::collections::BTreeMap;
use std::sync::Arc;

use tassel_engine::{BatchItem, Entry, Subscription, Value};

use crate::lane::Extensions;
use crate::model::{Call, Command, Error, InstanceId, Result, catch_panic};
use crate::routing::Router;
use crate::store::{Committed, Statement, StoreError, StoreResult};

/// Feeds an event activity. Its methods run on a lane, so they must not block.
pub trait EventService: Send + Sync + 'static {
    /// Called once the subscription is committed, and again on whichever node takes the instance over.
    fn subscribe(&self, listener: Listener);

    /// Called when the instance stops listening, or leaves this node.
    fn unsubscribe(&self, listener: &Listener);
}

/// An instance that waits for a service's items.
#[derive(Clone)]
pub struct Listener {
    instance: InstanceId,
    subscription: Subscription,
    router: Arc<Router>,
}

impl Listener {
    pub fn instance(&self) -> &str {
        &self.instance
    }

    /// Tells this subscription from the instance's others. It is the same after a takeover.
    pub fn id(&self) -> u64 {
        self.subscription.id
    }

    /// What the activity subscribed with.
    pub fn data(&self) -> &Value {
        &self.subscription.data
    }

    /// Puts an item into the instance's queue, and returns once that is committed. Repeating an `item_id`
    /// within 24 hours adds nothing, so an item whose outcome is unknown can be delivered again.
    pub async fn deliver(&self, item_id: &str, item: &Value) -> Result<()> {
        let Subscription { service, queue, .. } = &self.subscription;
        tassel_engine::limits::check_name("item id", item_id).map_err(Error::invalid)?;
        let command =
            Command::Send { queue: queue.clone(), data_json: item.to_json(), wait: false, start: None };
        let request_id = Some(format!("{service}\u{1f}{item_id}").into());
        self.router
            .send_call(Call { request_id, ..Call::new(self.instance.clone(), command) })
            .await
            .map(drop)
    }
}

/// Turns activities' pending work into statements of the transaction that commits their instance.
pub trait WorkService: Send + Sync + 'static {
    /// Gets its items of one batch, in order. Where other work lies between them, it is called for each
    /// unbroken run. An error rejects the batch. After a crash it can be asked again, so it must only plan.
    fn statements(&self, items: &[Value]) -> Result<Vec<Statement>, String>;

    /// Whether the items gathered so far must be committed at once, rather than when the instance next waits.
    fn must_commit(&self, _items: &[Value]) -> bool {
        false
    }

    /// Tells how the batch that held these items ended.
    fn completed(&self, _items: &[Value], _outcome: &BatchOutcome) {}
}

#[derive(Debug, Clone, PartialEq)]
pub enum BatchOutcome {
    Committed,
    Rejected(String),
    /// The store was lost, or the instance moved. If the batch did not commit, it is run again.
    Unknown,
}

/// Gets an instance's id and an entry of its history.
pub(crate) type Observer = Box<dyn Fn(&str, &Entry) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Services {
    pub observer: Option<Observer>,
    pub events: BTreeMap<Arc<str>, Arc<dyn EventService>>,
    pub work: BTreeMap<Arc<str>, Arc<dyn WorkService>>,
}

/// The registered services, as lanes use them.
pub(crate) struct ServiceHost {
    pub services: Services,
    pub router: Arc<Router>,
}

impl Extensions for ServiceHost {
    fn observe_entries(&self, entries: &[(InstanceId, Entry)]) {
        if let Some(observer) = &self.services.observer {
            _ = catch_panic(|| entries.iter().for_each(|(id, entry)| observer(id, entry)));
        }
    }

    fn set_subscribed(&self, instance: InstanceId, subscription: Subscription, is_subscribed: bool) {
        let Some((name, service)) = self.services.events.get_key_value(&subscription.service) else { return };
        let listener = Listener { instance, subscription, router: self.router.clone() };
        if catch_panic(|| {
            if is_subscribed { service.subscribe(listener) } else { service.unsubscribe(&listener) }
        })
        .is_err()
        {
            tracing::error!(service = %name, "an event service panicked");
        }
    }

    fn plan_statements(&self, items: &[BatchItem]) -> Result<Vec<Statement>, String> {
        let mut statements = Vec::new();
        for run in items.chunk_by(|a, b| as_custom(a).zip(as_custom(b)).is_some_and(|(a, b)| a.0 == b.0)) {
            match &run[0] {
                BatchItem::Sql { statement, params, rows } => {
                    statements.push(Statement {
                        sql: statement.clone(),
                        params: params.clone(),
                        rows: *rows,
                    });
                }
                BatchItem::Custom { service: name, .. } => {
                    let service = self
                        .services
                        .work
                        .get(name)
                        .ok_or_else(|| format!("there is no service `{name}`"))?;
                    let items =
                        Vec::from_iter(run.iter().filter_map(as_custom).map(|(_, item)| item.clone()));
                    statements
                        .extend(catch_panic(|| service.statements(&items)).map_err(|panic| panic.message)??);
                }
            }
        }
        Ok(statements)
    }

    fn report_work_batch(&self, items: &[BatchItem], result: &StoreResult<Committed>) {
        let outcome = match result {
            Ok(_) => BatchOutcome::Committed,
            Err(StoreError::Rejected(reason)) => BatchOutcome::Rejected(reason.clone()),
            Err(_) => BatchOutcome::Unknown,
        };
        let mut by_service = BTreeMap::<_, Vec<Value>>::new();
        for (name, item) in items.iter().filter_map(as_custom) {
            by_service.entry(name).or_default().push(item.clone());
        }
        for (name, items) in by_service {
            if let Some(service) = self.services.work.get(name)
                && catch_panic(|| service.completed(&items, &outcome)).is_err()
            {
                tracing::error!(service = %name, "a pending-work service panicked");
            }
        }
    }
}

fn as_custom(item: &BatchItem) -> Option<(&Arc<str>, &Value)> {
    if let BatchItem::Custom { service, item } = item { Some((service, item)) } else { None }
}
