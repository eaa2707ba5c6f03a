//! `state resolve`.

use stepwright::model::{Intent, Status};
use stepwright::{Op, Operation, Report, SearchResult, Severity, Stack, Urn};

use super::program;
use crate::args::Resolve;
use crate::failure::{Failure, Result};
use crate::follow::Follower;
use crate::render::note::Note;
use crate::render::remedy::command;
use crate::render::{counted, cut_off};
use crate::session::Session;
use crate::terminal::{self, Paint};

pub(super) async fn run(session: &Session, stack: &Stack, arguments: Resolve) -> Result {
    let Resolve { name, id, absent, find, yes, settings, .. } = arguments;
    let calls_provider = match &name {
        Some(name) if absent => has_pending_update(stack, name).await?,
        _ => !absent,
    };
    let loaded = match calls_provider {
        false => None,
        true => program::load_for_settings(session, &session.project()?, stack, &settings).await?,
    };
    let with_program = |operation| program::attach(operation, loaded.as_ref(), &settings);
    let operation = match (name, id) {
        (Some(name), Some(id)) => with_program(stack.resolve(&name, id)),
        (Some(name), None) if absent => with_program(stack.resolve_absent(&name)),
        (Some(name), None) => with_program(stack.resolve_finished(&name)),
        (None, _) if !yes && !terminal::can_ask() && !find => return Err(Failure::needs_yes()),
        (None, _) if find => return find_all(session, stack, || with_program(stack.find_cut_off()), yes).await,
        (None, _) => return all_absent(session, stack, yes).await,
    };
    Follower::new(session).run(operation).await.map(drop)
}

async fn has_pending_update(stack: &Stack, name: &str) -> Result<bool> {
    let snapshot = stack.snapshot_without_secrets().await?;
    Ok(snapshot.named(name).any(|entry| entry.pending.is_some_and(|pending| pending.intent == Intent::Update)))
}

async fn find_all(session: &Session, stack: &Stack, search: impl Fn() -> Operation<Report>, yes: bool) -> Result {
    let mut follower = Follower::new(session).without_steps();
    let show = |report: &Report| terminal::print(&cut_off::findings(Paint::stdout(), &report.findings));
    if pending(stack).await?.is_empty() {
        return Ok(());
    }
    let taken = if yes {
        let report = follower.run(search()).await?;
        show(&report)?;
        count_taken(&report)
    } else {
        let plan = follower.preview(search().preview()).await.map_err(|error| Failure::of_run(&error))?;
        show(plan.report())?;
        match plan.report().findings.iter().filter(|it| matches!(it.result, SearchResult::Match { .. })).count() {
            0 => 0,
            _ if !terminal::can_ask() => return Err(Failure::needs_yes()),
            matches => {
                terminal::confirm(&format!("Take the {} into {stack}?", counted(matches, "matching object"))).await?;
                count_taken(&follower.run(search().plan(plan)).await?)
            }
        }
    };
    let left = cut_off_creates(stack).await?.len();
    terminal::print(&format!("\nTook {}, and left {} pending.\n", counted(taken, "object"), counted(left, "create")))?;
    if left > 0 {
        let by_id = command(stack.name(), "state resolve NAME --id ID");
        let absent = command(stack.name(), "state resolve --all --absent");
        Note::new(
            Severity::Info,
            format_args!("take any that you know to exist with {by_id}, and settle the rest with {absent}"),
        )
        .tell();
    }
    Ok(())
}

fn count_taken(report: &Report) -> usize {
    report.steps.iter().filter(|step| step.op() == Op::Import).count()
}

async fn all_absent(session: &Session, stack: &Stack, yes: bool) -> Result {
    let mut follower = Follower::new(session);
    // The plan comes first, so that a create which begins after it is not settled unseen.
    let plan = follower.preview(stack.resolve_all_absent().preview()).await.map_err(|error| Failure::of_run(&error))?;
    let urns = pending(stack).await?;
    if urns.is_empty() {
        return Ok(());
    }
    terminal::print(&cut_off::by_type(Paint::stdout(), &urns))?;
    let creates = counted(urns.len(), "create");
    if !yes {
        terminal::confirm(&format!("Record that {creates} in {stack} made nothing?")).await?;
    }
    follower.run(stack.resolve_all_absent().plan(plan)).await?;
    terminal::print(&format!("\nSettled {creates}, which the next `up` makes again.\n"))
}

/// The cut-off creates. If there are none, it says so.
async fn pending(stack: &Stack) -> Result<Vec<Urn>> {
    let urns = cut_off_creates(stack).await?;
    if urns.is_empty() {
        Note::new(Severity::Info, format_args!("{stack} has no create that was cut off")).tell();
    }
    Ok(urns)
}

async fn cut_off_creates(stack: &Stack) -> Result<Vec<Urn>> {
    let snapshot = stack.snapshot_without_secrets().await?;
    Ok(snapshot.entries().filter(|entry| entry.status == Status::Creating).map(|entry| entry.urn.clone()).collect())
}
