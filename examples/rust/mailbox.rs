//! `use: mailbox`: waits for mail to an address, as a step or as a branch of `listen`.
//!
//! The activity only says what it waits for. The post office, its service, does the I/O.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tassel_node::engine::Value;
use tassel_node::engine::activity::*;
use tassel_node::{Builder, EventService, Listener};
use tokio::sync::watch;
use tokio::task::AbortHandle;
use uuid::Uuid;

pub const WORKFLOW: &str = "
name: pen-friend
do:
  - use: mailbox
    with: {address: '${instance.id}'}
    into: letter
  - log: Read ${letter}
  - listen:
      - use: mailbox
        with: {address: '${instance.id}'}
        into: postscript
        do:
          - log: Read ${postscript}
      - receive: give-up
";

pub fn register(node: Builder, post_office: Arc<PostOffice>) -> Builder {
    node.event_service("post-office", post_office)
        .activities(|registry| registry.event_activity("mailbox", &["address"], Mailbox::check))
}

struct Mailbox {
    service: Arc<str>,
    address: Setting<Arc<str>>,
}

impl Mailbox {
    fn check(check: &mut Check, fields: &Fields) -> Self {
        let service = check.event_service("post-office", fields.span());
        Self { service, address: check.setting(fields, "address", parse::name) }
    }
}

impl EventActivity for Mailbox {
    fn subscribe(&self, subscriber: &mut Subscriber) -> Flow {
        let address = subscriber.resolve(&self.address)?;
        // Mail that comes just too late for this wait stays in the queue, for the next.
        let queue = format!("mail to {address}").into();
        subscriber.wait(WaitFor::Service { service: self.service.clone(), queue, data: address.into() })
    }
}

/// Stands for a mail server: by address, each letter with its id.
type Mail = watch::Sender<HashMap<String, VecDeque<(Uuid, Value)>>>;

#[derive(Default)]
pub struct PostOffice {
    mail: Mail,
    /// By instance and subscription. A node tells its service again after a restart or a takeover, so this
    /// need not be saved.
    carriers: Mutex<HashMap<(String, u64), AbortHandle>>,
}

impl PostOffice {
    pub fn post(&self, address: &str, text: &str) {
        let letter = (Uuid::now_v7(), text.into());
        self.mail.send_modify(|mail| mail.entry(address.to_owned()).or_default().push_back(letter));
    }

    pub fn listeners(&self) -> usize {
        self.carriers.lock().unwrap().len()
    }
}

impl EventService for PostOffice {
    fn subscribe(&self, listener: Listener) {
        let key = (listener.instance().to_owned(), listener.id());
        let carrier = tokio::spawn(carry(self.mail.clone(), listener));
        self.carriers.lock().unwrap().insert(key, carrier.abort_handle());
    }

    fn unsubscribe(&self, listener: &Listener) {
        let key = (listener.instance().to_owned(), listener.id());
        if let Some(carrier) = self.carriers.lock().unwrap().remove(&key) {
            carrier.abort();
        }
    }
}

/// A letter leaves the server only once the instance has it. Its id makes a second delivery harmless.
async fn carry(mail: Mail, listener: Listener) {
    let (address, mut changes) = (listener.data().to_text(), mail.subscribe());
    loop {
        let oldest = changes.borrow_and_update().get(&address).and_then(|letters| letters.front().cloned());
        let Some((id, text)) = oldest else {
            _ = changes.changed().await;
            continue;
        };
        match listener.deliver(&id.to_string(), &text).await {
            Ok(()) => {
                mail.send_modify(|mail| mail.entry(address.clone()).or_default().retain(|it| it.0 != id))
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}
