//! Short ways to write rows and expectations.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tassel_engine::{Status, Time, Value};

use tassel_node::testing::model::*;
use tassel_node::testing::store::*;

pub fn fence(lane: &str, token: i64) -> Fence {
    Fence { lane: lane.into(), token }
}

pub fn node(name: &str) -> NodeAddress {
    NodeAddress { id: name.into(), address: format!("{name}:7700").into() }
}

pub fn claim(partition: Partition, from: Option<&str>) -> Claim {
    Claim { partition, from: from.map(Into::into) }
}

pub fn everywhere() -> Vec<Partition> {
    (0..PARTITIONS).collect()
}

pub fn instance(id: &str) -> InstanceRow {
    let summary = Summary {
        id: id.into(),
        workflow: "order".into(),
        version: 3,
        status: Status::Running,
        cause: None,
        other_causes: Vec::new(),
        created_at: Time(10),
        updated_at: Time(20),
    };
    InstanceRow { summary, wake_at: None, active: false, snapshot: vec![0, 1, 255], history: Vec::new() }
}

pub fn insert(ids: &[&str]) -> Commit {
    Commit { inserted: ids.iter().map(|id| instance(id)).collect(), ..Commit::default() }
}

pub fn request(target: &str, id: &str, expires_at: i64) -> RequestRow {
    let key = RequestKey { target: Target::from_key(target), id: id.into() };
    RequestRow { key, digest: -7, response: vec![0, 9], expires_at: Time(expires_at) }
}

pub fn outbox_message(partition: Partition, receiver: &str, is_message: bool, body: &str) -> OutboxRow {
    OutboxRow { partition, receiver: receiver.into(), is_message, body: body.into() }
}

pub fn query_outbox_of(receivers: &[&str]) -> OutboxQuery {
    let receivers = receivers.iter().map(|receiver| (*receiver).into()).collect();
    OutboxQuery { receivers, skip_messages: false, rows: 100, bytes: usize::MAX }
}

pub fn message(topic: &Topic, data: &str, expires_at: i64) -> PublishedRow {
    let moment = tassel_engine::Moment { time: Time(expires_at - 1), rank: data.len() as u64 };
    PublishedRow { topic: topic.clone(), data: data.into(), moment, expires_at: Time(expires_at) }
}

pub fn subscriber(topic: &Topic, instance: &str, wait: u64) -> (Topic, Subscriber) {
    (topic.clone(), Subscriber { instance: instance.into(), wait })
}

pub fn backlog(task: &str, instance: &str, tasks: u32, scheduled_at: i64) -> BacklogRow {
    BacklogRow {
        task: task.into(),
        instance: instance.into(),
        tasks,
        order: QueueOrder { scheduled_at: Time(scheduled_at) },
    }
}

/// `params` is a JSON list.
pub fn sql(text: &str, params: &str) -> Statement {
    let Value::List(params) = Value::from_json(params).unwrap() else { panic!("not a list") };
    Statement { sql: text.into(), params: params.iter().cloned().collect(), rows: None }
}

/// A name of the greatest length, which does not compress.
pub fn long_name(seed: u64) -> String {
    let mut random = StdRng::seed_from_u64(seed);
    let start = "%_\\'/\"{,} $1 tassel.😀";
    start.chars().chain((start.len()..1024).map(|_| random.random_range('!'..='~'))).collect()
}

#[track_caller]
pub fn assert_fenced<T: std::fmt::Debug>(outcome: StoreResult<T>) {
    assert!(matches!(outcome, Err(StoreError::Fenced)), "{outcome:?}");
}

#[track_caller]
pub fn assert_rejected(outcome: StoreResult<Committed>, words: &str) {
    let says = |why: &str| why.to_lowercase().contains(words);
    assert!(matches!(&outcome, Err(StoreError::Rejected(why)) if says(why)), "{outcome:?} lacks {words:?}");
}
