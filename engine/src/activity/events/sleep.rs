//! `sleep` and `every`: a moment in time.

use std::time::Duration;

use crate::activity::{Check, EventActivity, Fields, Flow, Setting, Subscriber, WaitFor, parse};
use crate::{Time, Timestamp, Value};

pub(crate) struct Sleep(Setting<When>);

#[derive(Clone)]
enum When {
    After(Duration),
    At(Time),
}

impl Sleep {
    pub fn check(check: &mut Check, fields: &Fields) -> Sleep {
        Sleep(check.setting(fields, "sleep", |value| match value {
            Value::Timestamp(timestamp) => Ok(When::At((*timestamp).into())),
            // As in `deadline - now()`, when the deadline has passed.
            Value::Duration(duration) if duration.is_negative() => Ok(When::After(Duration::ZERO)),
            _ => match value.as_str().and_then(|text| Timestamp::parse_due_time(text).ok()) {
                Some(timestamp) => Ok(When::At(timestamp.into())),
                None => parse::duration(value).map(When::After),
            },
        }))
    }

    pub fn check_every(check: &mut Check, fields: &Fields) -> Sleep {
        Sleep(check.setting(fields, "every", |value| match parse::duration(value)? {
            Duration::ZERO => Err("the duration must be above zero".into()),
            period => Ok(When::After(period)),
        }))
    }
}

impl EventActivity for Sleep {
    fn subscribe(&self, subscriber: &mut Subscriber) -> Flow {
        let due = match subscriber.resolve(&self.0)? {
            When::After(duration) => subscriber.now() + duration,
            When::At(time) => time,
        };
        subscriber.wait(WaitFor::Time(due))
    }
}
