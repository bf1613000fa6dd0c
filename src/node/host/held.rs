//! A fixed node while this process holds it. Its mark is its grant: the mark is written a few
//! seconds ahead, and the generators stop there until it has been moved.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use super::{
    file::Lock,
    guard::{Guard, IF_ISOLATED, MAY_HAVE_REPEATED, Reading},
    mark::{FIXED, Mark},
};
use crate::{
    generator::{
        engine::{Engine, SharedState, share},
        state::{Grant, State, Word},
    },
    value::{
        error::{Error, ErrorKind},
        event::Event,
        layout::shape::Shape,
    },
};

/// How far ahead of the clock a mark is written, besides any borrowing.
const LEAD_MS: u64 = 3000;

/// What the fixed generators on a node share.
pub(super) struct Held {
    pub(super) state: SharedState,
    /// The shape with the most time bits that can use this word.
    shape: Shape,
    node_bits: u64,
    guard: Guard,
    /// The generators. Each may have a clock and rules of its own.
    pub(super) engines: Vec<Arc<Engine>>,
    /// The last tick that is granted. It is 0 while none is.
    granted: u64,
    /// Why the mark could not be moved at the latest try.
    pub(super) error: Option<Error>,
}

/// Where a process has stopped on a fixed node.
#[derive(Clone, Copy)]
pub(super) struct Left {
    pub(super) word: Word,
    /// The latest tick that was used without borrowing it.
    pub(super) reached: u64,
}

impl Held {
    /// Goes on after `left`, with nothing granted yet. The guard is locked.
    pub(super) fn new(shape: Shape, node_bits: u64, guard: Guard, left: Left) -> Self {
        let state = State::resume(left.word, left.reached, Grant::new(&shape, node_bits, 0));
        let state = share(state);
        Self { state, shape, node_bits, guard, engines: Vec::new(), granted: 0, error: None }
    }

    /// Moves the mark, and tells the generators' users if that has begun to fail or works again.
    pub(super) fn renew_and_report(&mut self) {
        self.engines.iter().for_each(|engine| engine.observer().post_rollbacks());
        let error = self.renew().err();
        match (&error, &self.error) {
            (Some(error), None) => self.post(&Event::Warning { message: error.to_string() }),
            (None, Some(_)) => self.post(&Event::Recovered),
            _ => {}
        }
        self.error = error;
    }

    /// Writes the mark ahead of every generator's clock, and then lets them go as far.
    pub(super) fn renew(&mut self) -> Result<(), Error> {
        // If we cannot be sure that the node is still ours, the rest of the grant is given up too.
        self.check_files().inspect_err(|_| _ = self.take_grant_back())?;
        let mut until = self.wanted_tick()?;
        // A mark that a clock far ahead has caused would block the node after a crash.
        if self.time_ms(self.granted) > self.time_ms(until).saturating_add(LEAD_MS) {
            self.take_grant_back();
        }
        until = until.max(self.granted).max(self.state.word().tick(&self.shape));
        self.guard.write(Mark::running(FIXED, self.time_ms(until))).map_err(|error| {
            let message = format_args!(
                "{error}. Make one of those folders writable, or lease the node from a store, as with \
                 .store(..), or --store in place of --no-store. {IF_ISOLATED}"
            );
            Error::new(error.kind(), message)
        })?;
        self.granted = until;
        self.state.extend(Grant::new(&self.shape, self.node_bits, until));
        Ok(())
    }

    /// For a process that is ending: makes the mark exact. A later call can still have it renewed.
    pub(super) fn settle(&mut self) {
        if self.check_files().is_ok() {
            let last_tick = self.take_grant_back();
            self.write_final(last_tick);
        }
    }

    /// Closes the word, makes the mark exact and unlocks the node. `shape` is the last generator's.
    pub(super) fn leave(mut self, shape: &Shape) -> Left {
        let is_ours = self.check_files().is_ok();
        let word = self.state.close(shape);
        if is_ours {
            self.write_final(word.tick(&self.shape));
        }
        Left { word, reached: self.state.reached() }
    }

    /// If this fails, the mark stays ahead, and the next holder waits for it.
    fn write_final(&mut self, last_tick: u64) {
        let _ = self.guard.write(Mark::stopped(FIXED, self.time_ms(last_tick)));
    }

    /// Locks any file that was removed and made again. If another generator has had it meanwhile,
    /// the word moves above that one's mark.
    fn check_files(&mut self) -> Result<(), Error> {
        self.guard.reopen();
        self.guard.lock(Lock::Alone).map_err(|error| error.in_context(MAY_HAVE_REPEATED))?;
        self.guard.check_all_are_locked()?;
        let reading = self.guard.read()?;
        if reading.has_newcomer {
            self.skip_past(&reading);
        }
        Ok(())
    }

    fn skip_past(&self, reading: &Reading) {
        let floor = self.shape.nearest_tick(reading.last_ms());
        self.state.skip_to(&self.shape, self.node_bits, floor, floor);
        let node = self.engines.first().map_or(0, |engine| engine.node());
        let message = format!("node {node}: {MAY_HAVE_REPEATED}");
        self.post(&Event::Warning { message });
    }

    /// The last tick that any of the generators can reach within the mark's lead.
    fn wanted_tick(&self) -> Result<u64, Error> {
        let wanted_ms = |engine: &Arc<Engine>| {
            // A burst can start two ticks at once while the clock is behind.
            let now_ms = engine.source().unix_ms();
            let reached = self.state.reached();
            let is_behind = self.time_ms(reached) > now_ms;
            let paced_ms = if is_behind { self.time_ms(reached.saturating_add(2)) } else { now_ms };
            paced_ms.saturating_add(engine.rules().borrow_ms()).saturating_add(LEAD_MS)
        };
        // A clock of the user's own must not end the thread that serves every node.
        let latest_ms = catch_unwind(AssertUnwindSafe(|| self.engines.iter().map(wanted_ms).max()))
            .map_err(|_| Error::new(ErrorKind::System, "the generator's clock has panicked"))?;
        Ok(self.shape.nearest_tick(latest_ms.unwrap_or(0)))
    }

    /// Stops the generators until the next grant. Gives the last tick that they may have used.
    fn take_grant_back(&mut self) -> u64 {
        match std::mem::take(&mut self.granted) {
            0 => self.state.word().tick(&self.shape),
            _ => self.state.shorten(&self.shape, Grant::new(&self.shape, self.node_bits, 0)),
        }
    }

    fn time_ms(&self, tick: u64) -> u64 {
        self.shape.saturating_start_ms(tick)
    }

    fn post(&self, event: &Event) {
        self.engines.iter().for_each(|engine| engine.observer().post(event.clone()));
    }
}
