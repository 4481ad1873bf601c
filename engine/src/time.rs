//! Instants, and durations as people write them.

mod timestamp;

use std::fmt;
use std::ops::Add;
use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};

pub use self::timestamp::Timestamp;
use crate::value::excerpt;

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }

    /// `None` past the year 9999.
    pub fn timestamp(self) -> Option<Timestamp> {
        Timestamp::from_epoch(SignedDuration::from_millis(self.0))
    }
}

/// When something arrived, finely enough to order it against a published message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub time: Time,
    /// Orders those of one millisecond: how many messages the node had published, counting this if it is one.
    pub rank: u64,
}

impl Moment {
    /// Before every message that is published at `time`.
    pub(crate) fn start_of(time: Time) -> Moment {
        Moment { time, rank: 0 }
    }

    pub(crate) fn end_of(time: Time) -> Moment {
        Moment { time, rank: u64::MAX }
    }
}

/// Rounds up, so that a timer never fires early.
impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Time {
        let since_epoch = timestamp.since_epoch();
        Time(since_epoch.as_millis() as i64 + i64::from(since_epoch.subsec_nanos() % 1_000_000 > 0))
    }
}

/// Saturates, and rounds up so that a timer never fires early.
impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        let millis = i64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(i64::MAX);
        Time(self.0.saturating_add(millis))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.timestamp() {
            Some(timestamp) => timestamp.fmt(f),
            None => write!(f, "{} ms after the Unix epoch", self.0),
        }
    }
}

/// Reads `250ms`, `90s`, `1h30m`, `3d`, `2 days` or `PT5M`. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    Duration::try_from(parse_signed_duration(text)?)
        .map_err(|_| format!("the duration `{}` is negative", excerpt(text)))
}

pub(crate) fn parse_signed_duration(text: &str) -> Result<SignedDuration, String> {
    let refuse = |why: &str| format!("`{}` is not a duration: {why}", excerpt(text));
    let span: Span = text
        .trim()
        .parse()
        .map_err(|_| refuse("write a number and a unit, such as 250ms, 90s, 1h30m or 3d"))?;
    if span.get_years() != 0 || span.get_months() != 0 {
        return Err(refuse("months and years vary in length, so write days, such as 30d"));
    }
    span.to_duration(SpanRelativeTo::days_are_24_hours()).map_err(|_| refuse("it is too long"))
}

/// Writes seconds as CEL does: `90s`, `0.25s`.
pub(crate) fn format_duration(duration: SignedDuration) -> String {
    let sign = if duration.is_negative() { "-" } else { "" };
    let length = duration.unsigned_abs();
    let seconds = format!("{}.{:09}", length.as_secs(), length.subsec_nanos());
    format!("{sign}{}s", seconds.trim_end_matches('0').trim_end_matches('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_write_them() {
        let day = 86_400_000;
        for (text, millis) in [
            ("250ms", 250),
            ("0s", 0),
            ("90s", 90_000),
            ("0.25s", 250),
            ("1h30m", 5_400_000),
            ("3d", 3 * day),
            ("2 days", 2 * day),
            ("1w", 7 * day),
            ("PT5M", 300_000),
            ("P1D", day),
        ] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "5", "0", "1h garbage", "-1s", "1 month", "P1Y", "99999999999999999999d"] {
            assert!(parse_duration(text).unwrap_err().contains("duration"), "{text}");
        }
    }

    #[test]
    fn durations_are_written_in_seconds() {
        for text in ["0s", "90s", "100s", "0.25s", "-0.5s", "1.000000001s"] {
            assert_eq!(format_duration(parse_signed_duration(text).unwrap()), text);
        }
    }

    #[test]
    fn time_saturates_and_rounds_up() {
        assert_eq!(Time(1) + Duration::MAX, Time(i64::MAX));
        assert_eq!(Time(1) + Duration::from_micros(1), Time(2));
        assert_eq!(Time(1).since(Time(5)), Duration::ZERO);
        assert_eq!(Time(1_893_456_000_000).to_string(), "2030-01-01T00:00:00Z");
        assert_eq!(Time(i64::MAX).timestamp(), None);
    }
}
