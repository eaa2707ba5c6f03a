//! Terraform's version constraints, such as `~> 6.0` and `>= 1, < 2`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use semver::Version;
use stepwright::provider::Package;

/// Conditions that a version must all meet. The default allows any release.
///
/// It prints in the one spelling that OpenTofu accepts in a lock file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Constraint(BTreeSet<(Version, Operator)>);

/// In the order in which conditions on one version are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Above,
    AtLeast,
    Exactly,
    LaterPatch,
    LaterMinor,
    AtMost,
    Below,
    Not,
}

/// A sign comes before the shorter ones that it starts with.
const SIGNS: [(&str, Operator); 7] = [
    ("~>", Operator::LaterPatch),
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("!=", Operator::Not),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Exactly),
];

/// Some text is not a version constraint.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a version constraint; write one such as \"6.2.0\", \"~> 6.0\" or \">= 1.2, < 2\"")]
pub(crate) struct ConstraintError(String);

impl Constraint {
    /// The constraint that a package gives, or else any release.
    pub(crate) fn of(package: &Package) -> Result<Constraint, ConstraintError> {
        package.version.as_deref().unwrap_or_default().parse()
    }

    /// Whether it has no conditions.
    pub(crate) fn is_any(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the conditions of `other`.
    #[cfg(feature = "install")]
    pub(crate) fn narrow(&mut self, other: Constraint) {
        self.0.extend(other.0);
    }

    /// Whether `version` meets every condition. A pre-release must also be named exactly.
    pub(crate) fn allows(&self, version: &Version) -> bool {
        let meets = |(bound, operator): &(Version, Operator)| {
            let order = version.cmp_precedence(bound);
            match operator {
                Operator::Above => order.is_gt(),
                Operator::AtLeast => order.is_ge(),
                Operator::Exactly => order.is_eq(),
                Operator::LaterPatch => order.is_ge() && (version.major, version.minor) == (bound.major, bound.minor),
                Operator::LaterMinor => order.is_ge() && version.major == bound.major,
                Operator::AtMost => order.is_le(),
                Operator::Below => order.is_lt(),
                Operator::Not => order.is_ne(),
            }
        };
        self.0.iter().all(meets)
            && (version.pre.is_empty() || self.0.iter().any(|(_, operator)| *operator == Operator::Exactly))
    }
}

impl FromStr for Constraint {
    type Err = ConstraintError;

    fn from_str(text: &str) -> Result<Constraint, ConstraintError> {
        if text.trim().is_empty() {
            return Ok(Constraint::default());
        }
        let conditions: Option<_> = text.split(',').map(|part| condition(part.trim())).collect();
        conditions.map(Constraint).ok_or_else(|| ConstraintError(text.to_owned()))
    }
}

fn condition(text: &str) -> Option<(Version, Operator)> {
    let signed = SIGNS.iter().find_map(|(sign, operator)| Some((text.strip_prefix(sign)?.trim_start(), *operator)));
    let (text, operator) = signed.unwrap_or((text, Operator::Exactly));
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let missing = 3_usize.checked_sub(numbers.split('.').count())?;
    let version = format!("{numbers}{}{suffix}", ".0".repeat(missing)).parse().ok()?;
    match operator {
        Operator::LaterPatch if missing > 0 => suffix.is_empty().then_some((version, Operator::LaterMinor)),
        _ => Some((version, operator)),
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (place, (version, operator)) in self.0.iter().enumerate() {
            f.write_str(if place == 0 { "" } else { ", " })?;
            match (operator, SIGNS.iter().find(|(_, signed)| signed == operator)) {
                (Operator::Exactly, _) => write!(f, "{version}")?,
                (_, Some((sign, _))) => write!(f, "{sign} {version}")?,
                (_, None) => write!(f, "~> {}.{}", version.major, version.minor)?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_allows_what_terraform_does() {
        let versions = ["0.9.0", "1.0.0", "1.2.0", "1.2.5", "1.3.0-rc1", "1.3.0", "2.0.0"];
        for (text, expected) in [
            ("", "0.9.0 1.0.0 1.2.0 1.2.5 1.3.0 2.0.0"),
            ("1.2", "1.2.0"),
            ("= v1.2.5", "1.2.5"),
            ("~> 1", "1.0.0 1.2.0 1.2.5 1.3.0"),
            ("~> 1.2", "1.2.0 1.2.5 1.3.0"),
            ("~>1.2.0", "1.2.0 1.2.5"),
            (">= 1, < 2, != 1.2.0", "1.0.0 1.2.5 1.3.0"),
            ("> 1.2, <= 1.3", "1.2.5 1.3.0"),
            ("1.3.0-rc1", "1.3.0-rc1"),
            (">= 1.3.0-rc1", "1.3.0 2.0.0"),
        ] {
            let constraint: Constraint = text.parse().unwrap();
            let allowed: Vec<_> = versions.into_iter().filter(|v| constraint.allows(&v.parse().unwrap())).collect();
            assert_eq!(allowed.join(" "), expected, "{text}");
        }
    }

    #[test]
    fn a_constraint_prints_sorted_and_in_full() {
        let constraint: Constraint = "<2,~>1, =1.5,>=1,>= 1.0.0, ~> 1.5.0".parse().unwrap();
        assert_eq!(constraint.to_string(), ">= 1.0.0, ~> 1.0, 1.5.0, ~> 1.5.0, < 2.0.0");
    }

    #[test]
    fn other_notations_are_refused() {
        for text in ["^1.2", "~1.2", "1.x", "*", "1.2.3.4", ">= 1 < 2", "1,", ">=", "latest", "=> 1"] {
            assert!(text.parse::<Constraint>().is_err(), "{text}");
        }
    }
}
