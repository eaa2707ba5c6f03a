//! SIGINT and SIGTERM. During a run the first cancels and the second abandons; at any other time
//! the command just stops. A terminal that hangs up counts as a first, however often it says so.

use std::io::{IsTerminal, stderr, stdin, stdout};

use stepwright::{CancelHandle, Severity};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::failure::{Context, Failure, Result, Status};
use crate::render::note::Note;
use crate::terminal;

#[derive(Clone)]
pub(crate) struct Interrupts(watch::Sender<State>);

#[derive(Default)]
struct State {
    count: usize,
    run: Option<CancelHandle>,
    /// A signal came with no run to take it.
    stop: bool,
}

impl State {
    fn receive(&mut self) {
        self.count += 1;
        match &self.run {
            Some(run) if self.count == 1 => run.cancel(),
            Some(run) => run.abandon(),
            // The command did not heed the last one, so it is stuck, perhaps on a full pipe.
            None if self.stop => std::process::exit(Status::Interrupted as i32),
            None => self.stop = true,
        }
    }
}

impl Interrupts {
    pub(crate) fn listen() -> Result<Interrupts> {
        let state = watch::Sender::new(State::default());
        // With no terminal, as under `nohup`, a hang-up is left to do what it was set to.
        let has_terminal = stdin().is_terminal() || stdout().is_terminal() || stderr().is_terminal();
        let hangup = has_terminal.then(SignalKind::hangup);
        for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
            let (mut signals, state) = (signal(kind).context("cannot listen for signals")?, state.clone());
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    if Some(kind) != hangup || state.borrow().count == 0 {
                        state.send_modify(State::receive);
                    }
                }
            });
        }
        Ok(Interrupts(state))
    }

    pub(crate) fn came(&self) -> bool {
        self.0.borrow().count > 0
    }

    /// Keeps a command from going on to its next part.
    pub(crate) fn check(&self) -> Result {
        if self.came() { Err(Failure::interrupted()) } else { Ok(()) }
    }

    /// Sends signals to this run from now on, or to none.
    pub(crate) fn direct_to(&self, run: Option<CancelHandle>) {
        self.0.send_modify(|state| {
            run.iter().filter(|_| state.count > 0).for_each(CancelHandle::cancel);
            state.run = run;
        });
    }

    /// What to tell the user, once the first signal has come.
    pub(crate) async fn first(&self) -> Note {
        self.0.subscribe().wait_for(|state| state.count > 0).await.ok();
        let message = "waiting for the steps under way; interrupt again to abandon them";
        Note::new(Severity::Warning, message)
    }

    /// Drops `work` at a signal that no run takes. Of nested guards, the innermost acts.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut state = self.0.subscribe();
        tokio::select! {
            biased;
            done = work => done,
            _ = state.wait_for(|state| state.stop && state.run.is_none()) => {
                terminal::end_echoed_line();
                Err(Failure::interrupted())
            }
        }
    }
}
