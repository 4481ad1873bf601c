//! What calls and timers are addressed to, and the partition that each target belongs to.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::ids::{InstanceId, TOPIC_SEPARATOR, Topic};

/// How many partitions keys hash to. The store records it, and refuses to open with another count.
pub const PARTITIONS: u16 = 256;

pub type Partition = u16;

/// The partition of a target's key. Part of the stored format.
pub fn get_partition(key: &str) -> Partition {
    (xxhash_rust::xxh3::xxh3_64(key.as_bytes()) % u64::from(PARTITIONS)) as Partition
}

/// Targets compare and hash as their keys do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    Instance(InstanceId),
    Topic(Topic),
}

impl Target {
    pub fn as_key(&self) -> &str {
        match self {
            Self::Instance(id) => id,
            Self::Topic(topic) => topic,
        }
    }

    pub fn from_key(key: &str) -> Self {
        if key.contains(TOPIC_SEPARATOR) { Self::Topic(key.into()) } else { Self::Instance(key.into()) }
    }

    pub fn as_instance(&self) -> Option<&InstanceId> {
        if let Self::Instance(id) = self { Some(id) } else { None }
    }

    pub fn get_partition(&self) -> Partition {
        get_partition(self.as_key())
    }
}

impl From<InstanceId> for Target {
    fn from(id: InstanceId) -> Self {
        Self::Instance(id)
    }
}

impl From<Topic> for Target {
    fn from(topic: Topic) -> Self {
        Self::Topic(topic)
    }
}

impl Borrow<str> for Target {
    fn borrow(&self) -> &str {
        self.as_key()
    }
}

impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_key().hash(state);
    }
}

impl Ord for Target {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_key().cmp(other.as_key())
    }
}

impl PartialOrd for Target {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Namespace;

    fn list_targets(namespace: &Namespace) -> [Target; 2] {
        [namespace.create_instance_id("order-1").into(), namespace.create_topic("paid", "7").into()]
    }

    #[test]
    fn the_default_namespace_adds_nothing_to_a_key_and_others_never_collide_with_it() {
        let (default, named) = (list_targets(&Namespace::default()), list_targets(&"team".into()));
        assert_eq!(default.each_ref().map(Target::as_key), ["order-1", "paid\u{1f}7"]);
        assert_eq!(named.each_ref().map(Target::as_key), ["team\u{1e}order-1", "team\u{1e}paid\u{1f}7"]);
        for target in default.iter().chain(&named) {
            assert_eq!(Target::from_key(target.as_key()), *target);
        }
    }
}
