//! `rimeid segment`

use std::io::Write;

use rimeid::store::{Counter, Reservation};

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
    let config = args.store.config()?;
    store::require(&config, None)?;
    let store = config.store()?;
    let mut create = args.create.then_some(Counter { next: args.start, step: STEP });
    let mut left = args.count;
    let mut least = create.map_or(0, |counter| counter.next);
    while left > 0 {
        let len = left.min(MAX_RANGE);
        let range = store.take_range(&args.key, &Reservation::new(len..=len, create.take()))?;
        if range.start < least {
            return Err(format!(
                "the counter of {:?} is at {}, and should be at least {least}",
                args.key, range.start
            )
            .into());
        }
        left -= len;
        least = range.end;
        range.into_iter().try_for_each(|value| writeln!(out, "{value}"))?;
    }
    store::say_warnings(&store);
    Ok(())
}
