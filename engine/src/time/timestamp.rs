//! The timestamps of expressions. jiff's own end 26 hours before the year 9999 does, and people write that year's last
//! second to mean "never". Its civil times have no such gap, so they do the calendar work.

use std::fmt;
use std::str::FromStr;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;

use crate::value::excerpt;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// An instant in the years -9999 to 9999 of UTC, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(DateTime);

impl Timestamp {
    /// `None` if the result is out of range.
    pub fn from_epoch(since_epoch: SignedDuration) -> Option<Timestamp> {
        Timestamp(EPOCH).checked_add(since_epoch)
    }

    pub fn since_epoch(self) -> SignedDuration {
        self.0.duration_since(EPOCH)
    }

    pub fn checked_add(self, duration: SignedDuration) -> Option<Timestamp> {
        self.0.checked_add(duration).ok().map(Timestamp)
    }

    /// Like `from_str`, but a leap second becomes the second after it, so that a timer does not fire early.
    pub(crate) fn parse_due_time(text: &str) -> Result<Timestamp, String> {
        let malformed = || format!("`{}` is not a timestamp such as 2030-01-01T00:00:00Z", excerpt(text));
        let pieces = Pieces::parse(text).map_err(|_| malformed())?;
        let (time, offset) = pieces.time().zip(pieces.to_numeric_offset()).ok_or_else(malformed)?;
        let correction = i64::from(has_leap_second(text)) - i64::from(offset.seconds());
        Timestamp(pieces.date().to_datetime(time))
            .checked_add(SignedDuration::from_secs(correction))
            .ok_or_else(|| format!("`{}` is outside the years -9999 to 9999 in UTC", excerpt(text)))
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(timestamp: jiff::Timestamp) -> Timestamp {
        Timestamp(jiff::tz::Offset::UTC.to_datetime(timestamp))
    }
}

/// Reads RFC 3339.
impl FromStr for Timestamp {
    type Err = String;

    fn from_str(text: &str) -> Result<Timestamp, String> {
        let timestamp = Timestamp::parse_due_time(text)?;
        if has_leap_second(text) {
            return Err(format!("`{}` is a leap second, which a timestamp cannot hold", excerpt(text)));
        }
        Ok(timestamp)
    }
}

/// jiff reads second 60 as 59, and does not report it.
fn has_leap_second(text: &str) -> bool {
    let time = text.split_once(['T', 't', ' ']).map_or("", |(_, time)| time);
    time.split(|c: char| !c.is_ascii_digit() && c != ':').next().is_some_and(|clock| clock.ends_with("60"))
}

/// Writes RFC 3339, in UTC. A precision gives the number of fractional digits.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)?;
        f.write_str("Z")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_timer_for_a_leap_second_is_due_after_it() {
        assert_eq!(Timestamp::parse_due_time("2016-12-31T23:59:60Z"), "2017-01-01T00:00:00Z".parse());
    }

    proptest! {
        /// Stored values and their text stay as they were with jiff's timestamps.
        #[test]
        fn timestamps_agree_with_jiff_within_its_range(
            nanoseconds in jiff::Timestamp::MIN.as_nanosecond()..=jiff::Timestamp::MAX.as_nanosecond()
        ) {
            let expected = jiff::Timestamp::from_nanosecond(nanoseconds).unwrap();
            let actual = Timestamp::from_epoch(expected.as_duration()).unwrap();
            prop_assert_eq!(actual, expected.into());
            prop_assert_eq!(actual.since_epoch(), expected.as_duration());
            prop_assert_eq!(actual.to_string(), expected.to_string());
            prop_assert_eq!(expected.to_string().parse(), Ok(actual));
        }
    }
}
