//! `publish`: a message for whoever receives its key.

use std::sync::Arc;
use std::time::Duration;

use crate::activity::{Activity, Check, Context, Fields, Flow, Setting, Template, parse};
use crate::instance::Outgoing;

const DEFAULT_TTL: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct Publish {
    queue: Setting<Arc<str>>,
    key: Setting<Arc<str>>,
    data: Template,
    ttl: Setting<Duration>,
}

impl Publish {
    pub fn check(check: &mut Check, fields: &Fields) -> Publish {
        Publish {
            queue: check.setting(fields, "publish", parse::name),
            key: check.setting(fields, "key", parse::key),
            data: check.data(&fields["data"]),
            ttl: check.optional(fields, "ttl", parse::duration).unwrap_or(Setting::fixed(DEFAULT_TTL)),
        }
    }
}

impl Activity for Publish {
    fn execute(&self, cx: &mut Context) -> Flow {
        let message = Outgoing::Publish {
            queue: cx.resolve(&self.queue)?.to_string(),
            key: cx.resolve(&self.key)?.to_string(),
            data: cx.evaluate(&self.data)?.outgoing(),
            ttl: cx.resolve(&self.ttl)?,
        };
        cx.send(message)?;
        cx.complete()
    }
}
