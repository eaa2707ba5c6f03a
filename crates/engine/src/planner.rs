//! The planner: every decision about what a run does, as pure functions from facts to data.
//!
//! It awaits nothing, locks nothing and calls no provider. A preview, a run that applies a plan and a
//! direct run all call it in the same way.
//!
//! | Question | Module |
//! |---|---|
//! | Which objects must be read, first and last? | [`reads`] |
//! | Where is the object of a create or an update that was cut off? | [`search`], [`new_id`] |
//! | What may that change have done unseen? | [`attempted`] |
//! | Which entry does a declaration name, and may the run change it? | [`registrations`], [`targets`] |
//! | What happens to one resource? | [`managed`], [`unmanaged`], [`imports`] |
//! | Does an object to import belong to another entry? | [`owners`] |
//! | Does an object that a search has found belong to another entry? | [`found`] |
//! | Does a `get` or an import mean an object that would be deleted? | [`lookups`] |
//! | Is an object still there under its provider's new settings? | [`provider_change`] |
//! | Might those new settings find another entry's object by the same id? | [`twins`] |
//! | Is a step more than the preview showed? | [`promises`] |
//! | In which order is it replaced, and what must be deleted before it? | [`cascade`] |
//! | Does it take a name that another object still has? | [`names`] |
//! | Does it give up a name by which a departing dependent knows it? | [`renames`] |
//! | Which of those deletes must it wait for, and can they start now? | [`prerequisite`](mod@prerequisite), [`early`] |
//! | What is deleted at the end, and in which order? | [`departures`](mod@departures), [`deletion`] |
//! | Which further order does the program ask of a destroy? | [`declared_order`] |
//! | What should start first? | [`priority`] |
//! | What will become of each stored object, going by a preview? | [`forecast`] |
//! | Which deletes come before all other changes, as in Terraform? | [`eager`] |
//! | Which changes must a create-first object outlast there? | [`outlasting`] |
//! | Has another resource made a departing object again? | [`heirs`] |
//! | Does a plan still hold after other runs have changed the state? | [`rebase`](mod@rebase) |
//! | Which of a provider's results must be marked secret? | [`secrecy`] |
//! | Which changes are allowed, but deserve a warning? | [`advice`] |

mod advice;
pub(crate) mod attempted;
mod cascade;
mod decision;
mod declared_order;
mod deletion;
mod departures;
mod eager;
mod early;
mod edges;
mod expected;
mod forecast;
pub(crate) mod found;
mod goal;
mod heirs;
pub(crate) mod imports;
mod lookups;
pub(crate) mod managed;
mod names;
pub(crate) mod new_id;
mod outlasting;
pub(crate) mod overriding;
mod owners;
mod prerequisite;
mod priority;
mod promises;
pub(crate) mod provider_change;
pub(crate) mod reads;
mod rebase;
mod registrations;
mod renames;
pub(crate) mod search;
pub(crate) mod secrecy;
mod targets;
mod twins;
pub(crate) mod unmanaged;

#[cfg(test)]
mod tests;

pub(crate) use advice::{name_may_be_taken, possible_renames, restore_steps};
pub(crate) use cascade::{DeleteDiagnostics, DeletePlan, plan_deletes};
pub(crate) use decision::{Action, Cause, Circumstances, Decision, Refusal, Resumed, Subject, retire, sides};
pub(crate) use declared_order::{DeclaredNeeds, DeclaredOrder};
pub(crate) use deletion::{Deletion, DeletionGraph, Predecessor};
pub(crate) use departures::{Departures, WalkEnd, departures, unused_providers};
pub(crate) use eager::{Until, WaveWait};
pub(crate) use early::{CascadeStep, Freeing, Progress, ReleaseStep, Wait};
pub(crate) use edges::{pass_on_dependencies, pinned, widened};
pub(crate) use expected::{Certainty, Expected, Links};
pub(crate) use forecast::{Forecast, Question};
pub(crate) use goal::{Goal, Role};
pub(crate) use heirs::Heirs;
pub(crate) use names::Name;
use names::NameIndex;
pub(crate) use owners::{Claim, Owners, Ownership, Ruling};
pub(crate) use prerequisite::{MayWait, Outlook, Prerequisite, prerequisite};
pub(crate) use priority::{Weights, note_ranks_and_estimate};
pub(crate) use promises::{Promises, Source};
pub(crate) use reads::Purpose;
pub(crate) use rebase::{Conflict, Rebase, rebase};
pub(crate) use registrations::{Admission, Declared, RegistrationStatus, Registrations, Serial};
pub(crate) use targets::Scope;
