//! Where a run's time went.

use std::cmp::Reverse;
use std::time::Duration;

use stepwright::{Op, Report, Step, Timing};

use super::{counted, time};
use crate::terminal::harmless;

/// A run shorter than this needs no account of its time.
const TRIVIAL: Duration = Duration::from_secs(2);
const LINKS_SHOWN: usize = 5;

/// The critical path, and whether more slots would have helped. Empty for a trivial run.
pub(crate) fn account(report: &Report, parallel: usize) -> String {
    let timing = &report.timing;
    let mut links: Vec<_> = timing.critical_path.iter().filter(|(urn, _)| !urn.is_provider()).enumerate().collect();
    if timing.elapsed < TRIVIAL || links.is_empty() {
        return String::new();
    }
    let path: Duration = timing.critical_path.iter().map(|(_, took)| *took).sum();
    let length = counted(links.len(), "step");
    let longest = if links.len() > LINKS_SHOWN { ", of which the longest" } else { "" };
    let mut text =
        format!("\nThe critical path took {} of {}, in {length}{longest}:\n", time(path), time(timing.elapsed));
    links.sort_by_key(|(_, (_, took))| Reverse(*took));
    links.truncate(LINKS_SHOWN);
    links.sort_by_key(|(place, _)| *place);
    text.extend(links.iter().map(|(_, (urn, took))| format!("  {:>7}  {}\n", time(*took), harmless(urn.name()))));
    // A replacement repeats the time of its halves.
    let changes = report.steps.iter().filter(|step| !matches!(step.op(), Op::Same | Op::Replace));
    text + &advice(timing, path, changes.filter_map(Step::duration).sum(), parallel) + "\n"
}

/// Slots are always full when the engine or the store is the limit, so their being full proves nothing.
/// More of them overlap only the time that each spent waiting for a provider's change.
fn advice(timing: &Timing, path: Duration, in_providers: Duration, parallel: usize) -> String {
    let waited = timing.short_of_slots.min(timing.elapsed.saturating_sub(path));
    let per_slot = in_providers.div_f64(parallel as f64);
    if waited <= timing.elapsed / 10 {
        "A higher --parallel would not have helped much.".into()
    } else if per_slot < waited / 2 {
        "Most of the time went to planning and storing, not to providers' changes.".into()
    } else {
        let gain = time(waited.min(per_slot));
        format!(
            "Work queued behind providers' changes. Unless those were short of CPU,\na --parallel above {parallel} could save up to {gain}."
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_slots_are_advised_only_where_they_were_waiting_for_providers() {
        let advised = |short_of_slots, path, in_providers| {
            let mut timing = Timing::default();
            (timing.elapsed, timing.short_of_slots) = (Duration::from_secs(10), Duration::from_secs(short_of_slots));
            advice(&timing, Duration::from_secs(path), Duration::from_secs(in_providers), 4)
        };
        assert!(advised(9, 2, 38).ends_with("above 4 could save up to 8.0s."));
        assert!(advised(9, 2, 24).ends_with("up to 6.0s."));
        assert!(advised(9, 2, 4).starts_with("Most of the time went to planning and storing"));
        assert!(advised(0, 2, 38).contains("would not have helped"));
        assert!(advised(9, 10, 38).contains("would not have helped"));
    }
}
