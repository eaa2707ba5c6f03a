//! The ways in which a call goes wrong, and which calls do.

use super::Method;

/// A way for a call to go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// It fails, and nothing changes.
    Fail,
    /// A create or update takes effect, and fails leaving its object. Any other call just fails.
    Partial,
    /// Nothing changes, and the answer is lost.
    LostBefore,
    /// It takes effect, and the answer is lost.
    LostAfter,
    /// Nothing changes, and it may be tried again.
    Retryable,
    /// Nothing changes, because there are too many calls.
    Throttled,
    /// It takes effect, and the provider panics.
    Panic,
    /// It takes effect and never returns, even when cancelled.
    Hang,
}

impl Fault {
    const ALL: [Fault; 8] = [
        Fault::Fail,
        Fault::Partial,
        Fault::LostBefore,
        Fault::LostAfter,
        Fault::Retryable,
        Fault::Throttled,
        Fault::Panic,
        Fault::Hang,
    ];
}

#[derive(Debug)]
pub(super) struct Faults {
    pub scripted: Vec<(String, Method, Fault)>,
    pub rate: f64,
    random: fastrand::Rng,
}

impl Faults {
    pub(super) fn new(seed: u64) -> Faults {
        Faults { scripted: Vec::new(), rate: 0.0, random: fastrand::Rng::with_seed(seed) }
    }

    pub(super) fn draw(&mut self, name: &str, method: Method) -> Option<Fault> {
        let scripted = self.scripted.iter().position(|(target, of, _)| target == name && *of == method);
        let rate = if method.is_change() { self.rate } else { self.rate / 4.0 };
        let fault = match scripted {
            Some(place) => self.scripted.remove(place).2,
            None if rate > 0.0 && self.random.f64() < rate => self.random.choice(Fault::ALL)?,
            None => return None,
        };
        let leaves_an_object = matches!(method, Method::Create | Method::Update);
        Some(if fault == Fault::Partial && !leaves_an_object { Fault::Fail } else { fault })
    }
}
