//! Gives old rows IDs that carry their original times, and can be stopped and run again.
//!
//! `cargo run --example backfill`
//!
//! It uses a node that live generators never lease, because they are built with
//! `.nodes(0..=1022)`. Rows go in a fixed order, and each ID follows from the one before. So the
//! last ID that was saved is all the state there is: nothing else can be lost in a crash.

use std::error::Error;

use rimeid::{Id, Layout};

/// The epoch must lie before the oldest row.
const LAYOUT: Layout = Layout::TWITTER;
const RESERVED_NODE: u64 = 1023;

/// Stands for `SELECT .. ORDER BY created_ms, old_key`.
#[derive(Clone, Debug, PartialEq)]
struct Row {
    created_ms: u64,
    id: Option<Id>,
}

/// The ID after `last` for a row of this time.
fn next(last: Option<Id>, created_ms: u64) -> Result<Id, rimeid::ValueError> {
    let first = LAYOUT.compose(created_ms, RESERVED_NODE, 0)?;
    let Some(last) = last.filter(|&last| last >= first) else { return Ok(first) };
    match LAYOUT.decode(last)? {
        last if last.seq() < LAYOUT.max_seq() => {
            LAYOUT.compose(last.unix_ms(), RESERVED_NODE, last.seq() + 1)
        }
        // An import may have given thousands of rows one time. The surplus goes into the next tick.
        last => LAYOUT.compose(last.unix_ms() + 1, RESERVED_NODE, 0),
    }
}

/// One transaction: up to `limit` rows. Says how many it did.
fn backfill(table: &mut [Row], limit: usize) -> Result<usize, Box<dyn Error>> {
    let mut last = table.iter().filter_map(|row| row.id).max();
    let mut done = 0;
    for row in table.iter_mut().filter(|row| row.id.is_none()).take(limit) {
        last = Some(next(last, row.created_ms)?);
        row.id = last;
        done += 1;
    }
    Ok(done)
}

fn main() -> Result<(), Box<dyn Error>> {
    let times = std::iter::repeat_n(1_400_000_000_000, 5000)
        .chain((1..=5000).map(|n| 1_400_000_000_000 + n * 60_000));
    let mut table: Vec<_> = times.map(|created_ms| Row { created_ms, id: None }).collect();
    let mut in_one_go = table.clone();

    // Each call starts from what the table holds, as a new process would.
    while backfill(&mut table, 777)? > 0 {}
    backfill(&mut in_one_go, usize::MAX)?;
    assert_eq!(table, in_one_go);
    assert!(table.is_sorted_by(|a, b| a.id < b.id));

    for row in &table {
        assert!(LAYOUT.decode(row.id.ok_or("a row was missed")?)?.unix_ms() - row.created_ms <= 1);
    }
    println!("{} rows have IDs with their original times", table.len());
    Ok(())
}
