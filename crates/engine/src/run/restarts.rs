//! The registrations that must wait and start again, and the deletes that each waits for.

use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Key, Op};

use super::early::{Asked, EarlyDeletes, Scene};
use crate::Diagnostic;
use crate::planner::{Cause, Name, Role, Serial};
use crate::scheduler::{Id, Need};
use crate::worker::{NameWait, Stage};

/// What is known of the registrations that have waited, and have no answer yet.
#[derive(Default)]
pub(super) struct Restarts(HashMap<Serial, Restart>);

#[derive(Default)]
pub(super) struct Restart {
    pub stage: Stage,
    /// The entry that it was imported as, and by which op.
    pub imported: Option<(Key, Op)>,
    /// Its old object is to be deleted first, for this cause.
    pub delete_first_cause: Option<Arc<Cause>>,
    /// The names that it takes from departing objects.
    pub names: Vec<Name>,
    has_waited_for_names: bool,
    /// How many waves of eager deletes it has waited for.
    waves_awaited: usize,
}

/// Whether a registration's worker may start.
pub(super) enum Readiness {
    Ready,
    /// Its job waits, and is to ask again when it next starts.
    Waiting,
    /// Its old object cannot be deleted first.
    Refused(Diagnostic),
}

impl Restarts {
    pub(super) fn get(&self, serial: Serial) -> Option<&Restart> {
        self.0.get(&serial)
    }

    pub(super) fn edit(&mut self, serial: Serial) -> &mut Restart {
        self.0.entry(serial).or_default()
    }

    pub(super) fn remove(&mut self, serial: Serial) {
        self.0.remove(&serial);
    }

    /// Has the job `id` wait for the next deletes that come before its registration: the waves of eager deletes, then
    /// its own old object, then the holders of the names that it takes.
    pub(super) fn wait_for_deletes(
        &mut self,
        early: &mut EarlyDeletes,
        scene: &mut Scene<'_>,
        id: Id,
        serial: Serial,
    ) -> Readiness {
        let registration = scene.declarations.registrations.get(serial);
        let may_change = registration.role == Role::Managed && registration.standing.selected;
        let mut waves = scene.foresight.deletes.waves.ahead_of(registration, scene.declarations.needs_deletes(serial));
        let awaited = self.get(serial).map_or(0, |it| it.waves_awaited);
        if let Some(wait) = waves.nth(awaited).filter(|_| may_change) {
            self.edit(serial).waves_awaited += 1;
            early.wait_for_wave(scene, id, wait);
            return Readiness::Waiting;
        }

        let deletes_first = self.get(serial).is_some_and(|it| it.delete_first_cause.is_some());
        if let Some(old) = registration.old.filter(|_| deletes_first) {
            match early.delete_first(scene, id, old) {
                Asked::Scheduled => {}
                Asked::Waiting => return Readiness::Waiting,
                Asked::Refused(diagnostic) => return Readiness::Refused(diagnostic),
            }
        }
        // Its old object's delete comes first, whether it was scheduled just now or by another cascade.
        let gone = registration.old.and_then(|old| early.deletes.of(old)).map(|jobs| jobs.gone);
        if let Some(gone) = gone.filter(|gone| scene.runner.graph().succeeded(*gone) != Some(true)) {
            scene.runner.graph().resume_after(id, [(gone, Need::Success)]);
            return Readiness::Waiting;
        }

        if let Some(restart) = self.0.get_mut(&serial).filter(|it| !it.names.is_empty()) {
            if !std::mem::replace(&mut restart.has_waited_for_names, true) {
                early.wait_for_names(scene, id, &restart.names);
                return Readiness::Waiting;
            }
            restart.stage.names =
                if early.are_free(scene, &restart.names) { NameWait::Freed } else { NameWait::Contested };
        }
        Readiness::Ready
    }
}
