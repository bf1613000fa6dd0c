//! `rimeid segment`

use std::{io::Write, sync::mpsc, thread};

use rimeid::store::{Backend, Counter, Reservation};

use crate::{
    args::Segment,
    output::{Out, Result},
    store,
};

/// The step that a new counter is stored with, for other programs to start from.
const STEP: u64 = 1000;
/// A closed pipe wastes no more values than this.
const MAX_RANGE: u64 = 100_000;

/// The count is known, so this reserves exactly that many, and fetches nothing ahead.
pub fn run(args: &Segment, out: &mut Out) -> Result {
    let store = store::open(args.store.config()?)?;
    // The servers' stores time out sooner by themselves. This is for a disk that hangs.
    let max_wait = store.timeout() * 4;
    let mut create = args.create.then_some(Counter { next: args.start, step: STEP });
    let (mut left, mut least) = (args.count, create.map_or(0, |counter| counter.next));
    while left > 0 {
        let len = left.min(MAX_RANGE);
        let (sender, reply) = mpsc::channel();
        let (theirs, key, reservation) =
            (store.clone(), args.key.clone(), Reservation::new(len..=len, create.take()));
        thread::Builder::new()
            .spawn(move || sender.send(theirs.reserve(&key, &reservation)))
            .map_err(|error| format!("cannot start a thread: {error}"))?;
        let range = reply
            .recv_timeout(max_wait)
            .map_err(|_| format!("{store:?}: no answer within {max_wait:?}"))??;
        if range.start < least {
            return Err(format!(
                "the counter of {:?} is at {}, and should be at least {least}",
                args.key, range.start
            )
            .into());
        }
        (left, least) = (left - len, range.end);
        range.into_iter().try_for_each(|value| writeln!(out, "{value}"))?;
    }
    store::say_warnings(&store);
    Ok(())
}
