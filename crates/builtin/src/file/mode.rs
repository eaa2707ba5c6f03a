//! A file's permissions, in each way that people write them.

use stepwright::Value;

/// Permission bits. As a value, four octal digits in a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mode(u32);

const ALL_BITS: u32 = 0o7777;

impl Mode {
    pub(super) const PUBLIC: Mode = Mode(0o644);
    pub(super) const PRIVATE: Mode = Mode(0o600);

    pub(super) fn from_bits(bits: u32) -> Mode {
        Mode(bits & ALL_BITS)
    }

    pub(super) fn bits(self) -> u32 {
        self.0
    }

    /// A string is octal. A number may have been typed as `644` or as `0o644`, which is 420, so it
    /// is taken only where just one of those readings makes sense.
    pub(super) fn of(value: &Value) -> Result<Mode, String> {
        let advice = "write octal digits in quotes, such as \"0644\"";
        match value {
            Value::String(text) => Mode::from_digits(text.strip_prefix("0o").unwrap_or(text))
                .ok_or_else(|| format!("this is not a mode; {advice}")),
            Value::Number(number) => {
                let digits = number.to_string();
                let readings = [Mode::from_digits(&digits), digits.parse().ok().and_then(Mode::within_range)];
                match readings.map(|reading| reading.filter(|mode| mode.is_usual())) {
                    [Some(mode), None] | [None, Some(mode)] => Ok(mode),
                    _ => Err(format!("it is unclear whether this number is meant as octal or decimal; {advice}")),
                }
            }
            other => Err(format!("expected a mode, found {}; {advice}", other.describe())),
        }
    }

    fn from_digits(digits: &str) -> Option<Mode> {
        let bits = u32::from_str_radix(digits, 8).ok().filter(|_| digits.len() >= 3 && !digits.starts_with('+'));
        bits.and_then(Mode::within_range)
    }

    fn within_range(bits: u32) -> Option<Mode> {
        (bits <= ALL_BITS).then_some(Mode(bits))
    }

    /// The owner can read, so can whoever can write, and nobody can do more than those before them.
    fn is_usual(self) -> bool {
        let (read, write) = (4, 2);
        let classes @ [owner, group, others] = [6, 3, 0].map(|shift| (self.0 >> shift) & 7);
        owner & read != 0
            && classes.iter().all(|class| class & (read | write) != write)
            && group & !owner == 0
            && others & !group == 0
    }
}

impl From<Mode> for Value {
    fn from(mode: Mode) -> Value {
        format!("{:04o}", mode.0).into()
    }
}
