//! From a plugin's verdict to a plan.

use stepwright::Map;
use stepwright::provider::{Action, PlanRequest, Planned};

use super::client::path;
use crate::proto::provider::{DiffResponse, NO_CHANGES, SOME_CHANGES};

/// Pulumi's bridge lists here the inputs that it has given their defaults.
const DEFAULTS: &str = "__defaults";

/// A plugin's outputs need not repeat its inputs. So the plan has only the outputs that stay, and shows the change of
/// the inputs.
pub(super) fn planned(request: &PlanRequest, inputs: Map, verdict: &DiffResponse) -> Planned {
    let mut planned = Planned::new(Action::Create, inputs, Map::new());
    (planned.diff_inputs, planned.own_keys) = (true, vec![DEFAULTS.into()]);
    let Some(prior) = &request.prior else { return planned };
    let is_changed = match verdict.changes {
        NO_CHANGES => false,
        SOME_CHANGES => true,
        _ => !planned.inputs.equivalent(&request.prior_inputs),
    };
    if !is_changed {
        (planned.action, planned.state, planned.complete) = (Action::Same, prior.outputs.clone(), true);
    } else if verdict.forcing().next().is_none() {
        let stable = prior.outputs.filtered(|name, _| verdict.stables.iter().any(|stable| stable == name));
        (planned.action, planned.state) = (Action::Update, stable);
    } else {
        planned.action = Action::Replace;
        planned.forcing = verdict.forcing().map(|text| path(text)).collect();
        planned.forcing.sort();
        planned.forcing.dedup();
    }
    let paths = verdict.diffs.iter().chain(verdict.detailed_diff.keys()).chain(&verdict.replaces);
    let changed: Vec<String> = paths.filter_map(|text| path(text).property().map(String::from)).collect();
    // A plugin may say that something has changed, and not what.
    let names_them = !verdict.diffs.is_empty() || !verdict.detailed_diff.is_empty();
    planned.changed = if is_changed { names_them.then_some(changed) } else { Some(Vec::new()) };
    planned.delete_first = verdict.delete_before_replace;
    planned
}

#[cfg(test)]
mod tests {
    use stepwright::{Object, Path, Value};

    use super::*;
    use crate::proto::provider::PropertyDiff;

    fn plan(size: impl Into<Value>, verdict: DiffResponse) -> Planned {
        let mut request = PlanRequest::new("urn:pulumi:s::p::a:b:C::n".parse().unwrap(), Map::from([("size", size)]));
        request.prior = Some(Object::new("id", Map::from([("size", 1), ("zone", 7)])));
        request.prior_inputs = Map::from([("size", 1)]);
        planned(&request, request.inputs.clone(), &verdict)
    }

    #[test]
    fn a_verdict_is_believed_and_no_verdict_compares_inputs() {
        assert_eq!(plan(1, DiffResponse { changes: SOME_CHANGES, ..Default::default() }).action, Action::Update);
        assert_eq!(plan(2, DiffResponse { changes: NO_CHANGES, ..Default::default() }).action, Action::Same);
        assert_eq!(plan(Value::secret(1), DiffResponse::default()).action, Action::Same);
        assert_eq!(plan(Value::Unknown, DiffResponse::default()).action, Action::Update);
    }

    #[test]
    fn an_update_promises_only_stable_outputs() {
        let planned = plan(2, DiffResponse { stables: vec!["zone".into()], ..Default::default() });
        assert_eq!((planned.state, planned.complete), (Map::from([("zone", 7)]), false));
    }

    #[test]
    fn a_detailed_diff_can_force_a_replacement() {
        let detailed_diff =
            [("size".into(), PropertyDiff { kind: 5 }), ("zone".into(), PropertyDiff { kind: 4 })].into();
        let planned = plan(2, DiffResponse { changes: SOME_CHANGES, detailed_diff, ..Default::default() });
        assert_eq!((planned.action, planned.forcing), (Action::Replace, vec![Path::key("size")]));
    }
}
