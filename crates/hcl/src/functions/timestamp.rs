//! Moments in time, as the date functions and YAML read and write them.

use std::fmt;
use std::sync::LazyLock;
use std::time::SystemTime;

use jiff::civil::DateTime;
use jiff::{SignedDuration, tz};
use regex::{Captures, Regex};

/// The calendar repeats after this many years.
const CYCLE: i32 = 400;

/// A time on the clock, with that clock's distance from UTC.
#[derive(Clone, Copy)]
pub(super) struct Timestamp {
    /// Moved by whole cycles to near the year 2000, so that adding to the year 9999 does not overflow.
    pub clock: DateTime,
    years_moved: i32,
    pub offset_minutes: i32,
}

/// How strictly RFC 3339 is kept to. OpenTofu's functions differ in that.
#[derive(Clone, Copy)]
pub(super) enum Dialect {
    Strict,
    /// The hour may have one digit, and a comma may stand for the point.
    Lenient,
    /// Any part after the year may have one digit, and the time or the offset may be left out.
    Yaml,
}

/// One for each [`Dialect`], in its order. The groups are: 1 year, 2 month, 3 day, 4 hour, 5 minute, 6 second,
/// 7 fraction, and the offset's 8 sign, 9 hours and 10 minutes.
static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let (zone, short) = (r"(?:Z|([+-])(\d\d):(\d\d))", r"(\d\d?)");
    [
        format!(r"(\d{{4}})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)(?:\.(\d+))?{zone}"),
        format!(r"(\d{{4}})-(\d\d)-(\d\d)T{short}:(\d\d):(\d\d)(?:[.,](\d+))?{zone}"),
        format!(r"(\d{{4}})-{short}-{short}(?:(?:[Tt]| +){short}:{short}:{short}(?:[.,](\d+))?{zone}?)?"),
    ]
    .map(|pattern| Regex::new(&format!("(?-u)^{pattern}$")).expect("the patterns are valid"))
});

impl Timestamp {
    pub(super) fn parse(text: &str, dialect: Dialect) -> Option<Timestamp> {
        let parts: Captures = PATTERNS[dialect as usize].captures(text)?;
        let number = |at: usize| parts.get(at).map_or(Some(0), |it| it.as_str().parse::<i16>().ok());
        let small = |at: usize| number(at).map(|it| it as i8);
        let fraction = parts.get(7).map_or("", |it| it.as_str());
        let nanoseconds = format!("{fraction:0<9.9}").parse().ok()?;
        let (year, offset_hours, offset_minutes) = (number(1)?, number(9)?, number(10)?);
        let is_sound = match dialect {
            Dialect::Strict => offset_hours < 24 && offset_minutes < 60,
            Dialect::Lenient => offset_hours <= 24 && offset_minutes <= 60,
            // There is an offset after `T`, and none after a space.
            Dialect::Yaml => {
                let has_offset = text.ends_with('Z') || parts.get(8).is_some();
                offset_hours <= 24 && offset_minutes <= 60 && has_offset == text.contains(['T', 't'])
            }
        };
        let moved = 2000 + year % CYCLE as i16;
        let clock = DateTime::new(moved, small(2)?, small(3)?, small(4)?, small(5)?, small(6)?, nanoseconds).ok()?;
        let sign = if parts.get(8).is_some_and(|it| it.as_str() == "-") { -1 } else { 1 };
        let offset_minutes = sign * i32::from(offset_hours * 60 + offset_minutes);
        is_sound.then_some(Timestamp { clock, years_moved: i32::from(year - moved), offset_minutes })
    }

    pub(super) fn in_utc(time: SystemTime) -> Option<Timestamp> {
        let clock = tz::Offset::UTC.to_datetime(time.try_into().ok()?);
        Some(Timestamp { clock, years_moved: 0, offset_minutes: 0 })
    }

    pub(super) fn year(&self) -> i32 {
        i32::from(self.clock.year()) + self.years_moved
    }

    pub(super) fn plus(self, nanoseconds: i64) -> Timestamp {
        Timestamp { clock: self.clock.saturating_add(SignedDuration::from_nanos(nanoseconds)), ..self }
    }

    /// The time since some fixed moment, for comparing.
    pub(super) fn since_year_zero(&self) -> SignedDuration {
        const HOURS_IN_A_CYCLE: i64 = 146_097 * 24;
        let cycles = SignedDuration::from_hours(i64::from(self.years_moved / CYCLE) * HOURS_IN_A_CYCLE);
        self.clock.duration_since(DateTime::ZERO) + cycles - SignedDuration::from_mins(self.offset_minutes.into())
    }

    /// Such as `+05:30`, with `separator` in the place of the colon.
    pub(super) fn offset(&self, separator: &str) -> String {
        let (sign, minutes) = (if self.offset_minutes < 0 { '-' } else { '+' }, self.offset_minutes.abs());
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }
}

/// RFC 3339, in whole seconds.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let zone = if self.offset_minutes == 0 { "Z".to_owned() } else { self.offset(":") };
        let sign = if self.year() < 0 { "-" } else { "" };
        write!(f, "{sign}{:04}-{}{zone}", self.year().abs(), self.clock.strftime("%m-%dT%H:%M:%S"))
    }
}
