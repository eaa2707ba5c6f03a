//! The version of Pulumi that Stepwright stands in for, and the ranges of versions that programs ask for.

use std::cmp::Ordering;

use semver::Version;

use crate::error::{Error, Result};

/// The release whose protocol the host follows.
const PULUMI: Version = Version::new(3, 260, 0);

/// Refuses a range, such as `>=3.1.0 <4.0.0 || 5.x`, that leaves that release out.
pub(crate) fn require(range: &str) -> Result<()> {
    match admits(range, &PULUMI) {
        Some(true) => Ok(()),
        Some(false) => Err(Error::unsupported(format_args!(
            "the program needs Pulumi {range}, and Stepwright stands in for Pulumi {PULUMI}"
        ))),
        None => Err(Error::invalid(format_args!("{range:?} is not a range of versions, such as >=3.0.0"))),
    }
}

fn admits(range: &str, version: &Version) -> Option<bool> {
    range.split("||").try_fold(false, |is_admitted, conditions| Some(meets_all(conditions, version)? || is_admitted))
}

fn meets_all(conditions: &str, version: &Version) -> Option<bool> {
    let (mut rest, mut is_met) = (conditions.trim(), true);
    loop {
        let (operator, after) = rest.split_at(rest.find(|it: char| it.is_ascii_digit())?);
        let (bound, after) = after.split_once(' ').unwrap_or((after, ""));
        let order = compare(version, bound)?;
        is_met &= match operator.trim() {
            "" | "=" | "==" => order.is_eq(),
            "!" | "!=" => order.is_ne(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            _ => return None,
        };
        rest = after.trim();
        if rest.is_empty() {
            return Some(is_met);
        }
    }
}

/// An `x` in `bound` stands for any number.
fn compare(version: &Version, bound: &str) -> Option<Ordering> {
    let Some((fixed, _)) = bound.split_once(".x") else { return Some(version.cmp(&bound.parse().ok()?)) };
    let fixed: Vec<u64> = fixed.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    Some([version.major, version.minor].get(..fixed.len())?.cmp(&fixed))
}

#[test]
fn a_range_is_read_as_pulumi_reads_it() {
    let admitted = [">=3.0.0", "3.260.0", ">= 3.1.0 <4.0.0", "<3.0.0 || 3.x", "!=3.1.2", "<=3.260.x"];
    let left_out = ["=3.1.2", ">3.260.0", ">=3.0.0 <3.2.0", "!3.260.0", ">3.x"];
    assert_eq!(admitted.map(|it| admits(it, &PULUMI)), [Some(true); 6]);
    assert_eq!(left_out.map(|it| admits(it, &PULUMI)), [Some(false); 5]);
    assert_eq!(["", "^3.0.0", "3", "3.0.0 ||"].map(|it| admits(it, &PULUMI)), [None; 4]);
}
