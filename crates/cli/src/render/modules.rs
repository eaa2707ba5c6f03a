//! What keeps a preview of hundreds of resources in modules readable.

use std::collections::{BTreeMap, HashMap};

use stepwright::model::Difference;
use stepwright::{Op, Step, StepStatus, Urn};
use stepwright_internal::address::Address;

use super::diff::{ASIDE, Page};
use super::headline;
use crate::terminal::{BOLD, harmless};

/// With more changes than this, the first have scrolled away by the end.
const MOST_WITHOUT_OVERVIEW: usize = 20;

/// The Terraform address that a resource is named by, if it is.
pub(super) fn address(urn: &Urn) -> Option<Address> {
    let address: Address = urn.name().parse().ok()?;
    let is_own = address.resource.as_ref().is_some_and(|it| *it.type_name == *urn.type_name());
    is_own.then_some(address)
}

/// Whether a `removed` block keeps the object that the step takes out of the state.
pub(super) fn forgets(step: &Step) -> bool {
    step.retains() && address(step.urn()).is_some()
}

/// Sorts by name, with `[2]` before `[10]`.
pub(super) fn order(urn: &Urn) -> (Option<Address>, &str, &Urn) {
    (address(urn), urn.name(), urn)
}

/// Whether both create instances of one block.
pub(super) fn are_new_siblings(a: &Step, b: &Step) -> bool {
    let is_new = |step: &Step| step.op() == Op::Create && step.status() == StepStatus::Ok && step.reason().is_none();
    let block = |step: &Step| Some(address(step.urn())?.without_keys());
    is_new(a) && is_new(b) && block(a).is_some_and(|it| Some(it) == block(b))
}

/// Shows each of the new `siblings` after the first by how it differs from that one.
pub(super) fn like_the_first<'a>(page: &mut Page, mut siblings: impl ExactSizeIterator<Item = &'a Step>) {
    let Some(first) = siblings.next().filter(|_| siblings.len() > 0) else { return };
    let shared: HashMap<_, _> = first.diff().into_iter().map(|it| (it.path, it.after)).collect();
    for step in siblings {
        let all = step.diff();
        let line =
            format!(" {} create, like {}", headline(page.paint, Op::Create, step.urn()), harmless(first.urn().name()));
        let mut lacking: Vec<String> =
            shared.keys().filter(|path| !all.iter().any(|it| it.path == **path)).map(ToString::to_string).collect();
        let own: Vec<Difference> = all.into_iter().filter(|it| shared.get(&it.path) != Some(&it.after)).collect();
        page.push(if own.is_empty() && lacking.is_empty() { line } else { line + " but for" });
        page.differences(2, &own);
        if !lacking.is_empty() {
            lacking.sort();
            page.line(2, ASIDE, &format!("no {}", lacking.join(", ")));
        }
    }
}

/// After many changes: their counts in each module, and again each that destroys an object.
pub(super) fn overview(page: &mut Page, changes: &[&Step]) {
    let addressed: Vec<(Address, &Step)> =
        changes.iter().filter_map(|step| Some((address(step.urn())?, *step))).collect();
    if addressed.len() <= MOST_WITHOUT_OVERVIEW {
        return;
    }
    let mut counts: BTreeMap<Address, BTreeMap<Op, usize>> = BTreeMap::new();
    for (address, step) in addressed.iter().filter(|(_, step)| step.op() != Op::Same) {
        let mut module = address.clone().without_keys();
        module.resource = None;
        *counts.entry(module).or_default().entry(step.op()).or_default() += 1;
    }
    if counts.keys().any(|module| !module.modules.is_empty()) {
        page.push(page.paint.with(BOLD, "By module:"));
        for (module, counts) in counts {
            let name = if module.modules.is_empty() { "the root module".into() } else { module.to_string() };
            let counts: Vec<String> = counts.iter().map(|(op, count)| format!("{count} to {op}")).collect();
            page.push(format_args!("  {}: {}", harmless(&name), counts.join(", ")));
        }
        page.push("");
    }
    let destroys =
        |step: &&&Step| matches!(step.op(), Op::Delete | Op::Replace | Op::DeleteReplaced) && !step.retains();
    let destroying: Vec<_> = changes.iter().filter(destroys).collect();
    if !destroying.is_empty() && destroying.len() < changes.len() {
        page.push(page.paint.with(BOLD, "These destroy an object:"));
        destroying.iter().for_each(|step| page.push(format_args!(" {}", headline(page.paint, step.op(), step.urn()))));
        page.push("");
    }
}
