//! Validating a configuration, and planning it.

use std::hash::BuildHasher;
use std::mem;

use prost::Message;
use stepwright::provider::{Action, PlanRequest, Planned, Result};
use stepwright::{Map, Path};

use super::apply_data::ApplyData;
use super::exchange::{Exchange, path_of};
use super::{Host, Prior, decode, encode, provider_bug, refuse_deferral};
use crate::hints::Hints;
use crate::plan::check::{Violation, check};
use crate::plan::forcing::forcing;
use crate::plan::ignore::{Ignored, check_other_options};
use crate::plan::proposed::proposed;
use crate::plan::timeouts::with_timeouts;
use crate::rpc::{self, proto};
use crate::schema::{Block, Definition};
use crate::{config, marks};

/// Bounds the memory of a provider that lives through very many runs.
const MAX_VALIDATED: usize = 1 << 20;

impl Host {
    pub(super) async fn plan_change(&self, request: &PlanRequest, exchange: Exchange<'_>) -> Result<Planned> {
        let definition = self.schema.resource_definition(request.urn.type_name())?;
        let (block, old) = (&definition.block, request.prior.as_ref().map(|prior| &prior.outputs));
        // The plan that called for a replacement has given the warnings already.
        let exchange = exchange.without_warnings_if(request.replacing.is_some());
        let written = config::convert(block, &request.written)?;
        let written = with_timeouts(block, written, request.options.timeouts, |warning| exchange.warn(warning));
        let ignored = Ignored::new(block, &request.options.ignore_changes, |warning| exchange.warn(warning));
        check_other_options(block, &request.options, |warning| exchange.warn(warning));
        let marked = marks::by_schema(block, &written);
        let exchange = old.into_iter().fold(exchange.hiding(&marked), Exchange::hiding);

        let prior = Prior::of(definition, request.prior.as_ref())?;
        let hints = Hints::unpack(&request.hints);
        let types = &types_to_send(&prior.saved.types, hints.as_ref(), request);
        let as_written = encode(block, &written, types)?;
        self.validate(definition, &as_written, &exchange).await?;

        let effective = old.map_or_else(|| written.clone(), |old| ignored.in_config(block, &written, old));
        let (config, before) = (effective.revealed(), old.map(Map::revealed).unwrap_or_default());
        let plan = proto::Plan {
            type_name: definition.name.to_string(),
            prior: Some(prior.state),
            proposed: Some(encode(block, &proposed(block, &before, &config), types)?),
            config: Some(if effective == written { as_written.clone() } else { encode(block, &config, types)? }),
            private: match &request.replacing {
                Some(first) => ApplyData::unpack(first)?.private,
                None => prior.private,
            },
            meta: self.meta(hints.as_ref().and_then(|hints| hints.meta.as_ref())),
            capabilities: proto::CAPABILITIES,
            identity: prior.identity,
        };
        let exchange = exchange.hiding_private(&plan.private);
        let question = self.hasher.hash_one((&request.urn, plan.encode_to_vec()));
        // Always removed, so that a run cannot get the answer of an earlier preview than its own.
        let previewed = self.previewed.take(question).filter(|_| request.may_reuse_answer && !exchange.is_preview());
        let mut answer = match previewed.and_then(|answer| proto::PlanAnswer::decode(answer).ok()) {
            Some(answer) => answer,
            None => exchange.ask(rpc::PLAN, &plan).await?,
        };
        let may_be_kept = request.may_reuse_answer && exchange.is_preview() && answer.diagnostics.is_empty();
        let exchange = exchange.hiding_private(&answer.private);
        exchange.check_diagnostics_with(mem::take(&mut answer.diagnostics), block, answer.planned.as_ref())?;
        refuse_deferral(answer.deferred.as_ref())?;

        let sent = decode(block, answer.planned.as_ref())?.ok_or_else(|| provider_bug("planned no object"))?;
        let asked = Asked { block, before: old.map(|_| &before), config: &config, ignored: &ignored };
        let Verdict { mut action, after, mut forcing } = asked.verdict(&sent.values, &answer, &exchange)?;
        let mut changes_only_marks = false;
        if let Some(hints) = hints.filter(|_| old.is_some()) {
            // The language also tells values apart by their types, and by whether they are sensitive.
            let is_retyped = |path: &Path| sent.types[&path.to_string()] != prior.saved.types[&path.to_string()];
            let blamed = answer.requires_replace.iter().cloned().map(path_of);
            forcing.extend(blamed.filter(|path| is_retyped(path) && !forcing.contains(path)).collect::<Vec<_>>());
            let paths = |listed| marks::sensitive_paths_and(block, &before, listed);
            let is_same = action == Action::Same && sent.types == prior.saved.types;
            changes_only_marks =
                is_same && !request.unfinished && paths(&hints.sensitive) != paths(&prior.saved.sensitive);
            action = match forcing[..] {
                [] if is_same && !changes_only_marks => Action::Same,
                [] => Action::Update,
                _ => Action::Replace,
            };
        }

        if may_be_kept && matches!(action, Action::Create | Action::Update) && !written.has_unknown() {
            self.previewed.keep(question, answer.encode_to_vec().into());
        }

        let untouched = answer.planned.filter(|it| !it.msgpack.is_empty() && after == sent.values);
        let planned_state = untouched.map_or_else(|| encode(block, &after, &sent.types), Ok)?;
        let (inputs, write_only) = marks::storable(block, &request.written);
        let mut planned = Planned::new(action, inputs, marks::restore(block, &after, &effective)).deleting_first();
        planned.complete = true;
        planned.forcing = forcing.iter().map(|path| exchange.outside_secrets(path)).collect();
        planned.write_only = write_only;
        // Even with nothing to change, since the engine may have its own reason to replace or update.
        let (config, private, identity) = (as_written.msgpack, answer.private, answer.identity);
        let (planned_state, hints) = (planned_state.msgpack, request.hints.clone());
        planned.private =
            ApplyData { config, planned: planned_state, private, identity, marked, hints, changes_only_marks }.pack();
        Ok(planned)
    }

    /// Asks once about each distinct configuration, unless the provider had something to say of it.
    async fn validate(&self, definition: &Definition, config: &proto::Encoded, exchange: &Exchange<'_>) -> Result<()> {
        let hash = self.hasher.hash_one((&definition.name, &config.msgpack));
        if self.validated.lock().contains(&hash) {
            return Ok(());
        }
        let (type_name, config) = (definition.name.to_string(), Some(config.clone()));
        let request = proto::Validate { type_name, config, capabilities: proto::CAPABILITIES };
        let diagnostics = exchange.ask(rpc::VALIDATE, &request).await?.diagnostics;
        let mut validated = self.validated.lock();
        if diagnostics.is_empty() && validated.len() < MAX_VALIDATED {
            validated.insert(hash);
        }
        drop(validated);
        exchange.check_diagnostics(diagnostics)
    }
}

/// The types of a configuration's dynamic values. One whose changes are ignored keeps its stored type with its value.
fn types_to_send(stored: &Map, hints: Option<&Hints>, request: &PlanRequest) -> Map {
    let Some(hints) = hints else { return stored.clone() };
    let is_ignored = |text: &str| {
        let ignored = &request.options.ignore_changes;
        request.prior.is_some() && text.parse().is_ok_and(|path| ignored.iter().any(|it| it.covers(&path)))
    };
    stored.merged(&hints.types.filtered(|path, _| !is_ignored(path)))
}

/// What a provider was asked to plan. No value has secret marks.
struct Asked<'a> {
    block: &'a Block,
    /// `None` for a create.
    before: Option<&'a Map>,
    config: &'a Map,
    ignored: &'a Ignored,
}

/// What its answer comes to.
struct Verdict {
    action: Action,
    after: Map,
    forcing: Vec<Path>,
}

impl Asked<'_> {
    /// Holds `sent`, the state in `answer`, to the protocol's rules, and finds what it would do.
    fn verdict(&self, sent: &Map, answer: &proto::PlanAnswer, exchange: &Exchange<'_>) -> Result<Verdict> {
        let Asked { block, before, config, ignored } = *self;
        let breach = |(path, what): Violation| {
            provider_bug(format_args!("planned {what}, at {}", exchange.outside_secrets(&path)))
        };
        if marks::null_write_only(block, sent) != *sent {
            return Err(provider_bug("planned to store a write-only value"));
        }
        // The old SDK's plans break the rules as a matter of course, and may undo what is ignored.
        if !answer.legacy {
            check(block, before.unwrap_or(&Map::new()), config, sent).map_err(breach)?;
        }
        let Some(before) = before else {
            return Ok(Verdict { action: Action::Create, after: sent.clone(), forcing: Vec::new() });
        };
        let after = if answer.legacy { ignored.in_state(block, sent, before) } else { sent.clone() };
        let blamed = answer.requires_replace.iter().cloned().map(path_of);
        let forcing = forcing(block, before, &after, blamed).map_err(breach)?;
        let action = match forcing[..] {
            [] if after.equivalent(before) => Action::Same,
            [] => Action::Update,
            _ => Action::Replace,
        };
        Ok(Verdict { action, after, forcing })
    }
}
