//! Many threads give IDs to a stream of events.
//!
//! `cargo run --release --example ingest`

use std::{thread, time::Instant};

use rimeid::{Error, Generator, Id, Layout, Local};

const THREADS: usize = 8;
const EVENTS_EACH: usize = 500_000;

fn ingest(mut ids: Local) -> Result<Vec<Id>, Error> {
    // A real loop would read an event here, and write it out with its ID.
    (0..EVENTS_EACH).map(|_| Ok(ids.next_id()?)).collect()
}

fn main() -> Result<(), Error> {
    // `WIDE` allows 65 million IDs a second, and at such rates the ticker pays for its thread.
    let ids = Generator::builder(Layout::WIDE).node(1).ticker().build()?;
    let start = Instant::now();

    // A `Local` for each thread, so that they do not fight over one cache line.
    let workers: Vec<_> =
        (0..THREADS).map(|_| ids.local()).map(|local| thread::spawn(|| ingest(local))).collect();
    let mut all = Vec::new();
    for worker in workers {
        all.extend(worker.join().expect("a worker panicked")?);
    }
    println!("{} IDs in {:.0?}", all.len(), start.elapsed());

    all.sort();
    all.dedup();
    assert_eq!(all.len(), THREADS * EVENTS_EACH);
    Ok(())
}
