//! Names. Each has a type of its own, so that one cannot be passed for another.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

macro_rules! define_names {
    ($($(#[$attribute:meta])* $name:ident;)*) => {$(
        $(#[$attribute])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }

        impl From<$name> for Arc<str> {
            fn from(name: $name) -> Self {
                name.0
            }
        }

        define_names!(@from $name: &str, String, Arc<str>);
    )*};
    (@from $name:ident: $($source:ty),*) => {$(
        impl From<$source> for $name {
            fn from(text: $source) -> Self {
                Self(text.into())
            }
        }
    )*};
}

define_names! {
    /// The key of an instance, which includes its namespace.
    InstanceId;
    /// The key of a queue and correlation key under which messages are published, which includes their namespace.
    Topic;
    WorkflowName;
    TaskName;
    /// The default namespace is empty. It is the only one that the API offers.
    Namespace;
}

// Names hold no control characters, so keys with these separators are unambiguous.
const NAMESPACE_SEPARATOR: char = '\u{1e}';
pub(super) const TOPIC_SEPARATOR: char = '\u{1f}';

impl Namespace {
    pub fn create_instance_id(&self, id: &str) -> InstanceId {
        InstanceId(self.encode_key(id))
    }

    pub fn create_topic(&self, queue: &str, key: &str) -> Topic {
        Topic(self.encode_key(&format!("{queue}{TOPIC_SEPARATOR}{key}")))
    }

    /// Part of the stored format.
    fn encode_key(&self, name: &str) -> Arc<str> {
        if self.is_empty() { name.into() } else { format!("{self}{NAMESPACE_SEPARATOR}{name}").into() }
    }
}

impl Topic {
    /// In the default namespace.
    pub fn new(queue: &str, key: &str) -> Self {
        Namespace::default().create_topic(queue, key)
    }

    /// Its queue, with any namespace, and its key.
    pub fn split(&self) -> (&str, &str) {
        self.split_once(TOPIC_SEPARATOR).unwrap_or((self, ""))
    }
}

/// One run of a node's process, and where its peers reach it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeAddress {
    pub id: Arc<str>,
    pub address: Arc<str>,
}
