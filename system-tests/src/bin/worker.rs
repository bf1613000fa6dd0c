//! A process for the tests to stop, kill and lie to.

use std::{
    env,
    error::Error,
    io::{Write, stdin, stdout},
    thread,
    time::Duration,
};

use rimeid::{Builder, Generator, Id, Rollback, Segment, Store, store::StoreOptions};

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    let args: Vec<String> = env::args().skip(1).collect();
    let open = |url| StoreOptions::new().timeout(Duration::from_millis(700)).open(url);
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["answer", policy, clock] => answer(policy, clock == "ticker"),
        ["ids", url, namespace] => {
            let builder =
                leased(&open(url)?, namespace).nodes(0..=2).horizon(Duration::from_millis(600));
            // The clocks are stepped by less than these limits, which keep a quiet period to 8 s.
            ids(&builder
                .max_skew(Duration::from_secs(2))
                .rollback(Rollback::Extend(Duration::from_secs(3))))
        }
        ["fenced", url, namespace] => {
            // These limits keep the quiet period to about 4 s.
            let builder = leased(&open(url)?, namespace).horizon(Duration::from_secs(3));
            ids(&builder.max_skew(Duration::from_millis(400)).rollback(Rollback::Reject))
        }
        ["segment", url, key] => segment(&open(url)?, key, 500),
        // At this rate it never outruns its ceiling.
        ["steady-segment", url, key] => segment(&open(url)?, key, 10),
        _ => Err("usage: worker answer POLICY CLOCK | KIND URL NAME".into()),
    }
}

/// Answers each line with the count of rollbacks, and an ID or an error.
fn answer(policy: &str, ticker: bool) -> Outcome {
    let rollback = match policy {
        "wait" => Rollback::Wait(Duration::from_secs(2)),
        "reject" => Rollback::Reject,
        _ => Rollback::default(),
    };
    // Its clock is wrong on purpose, so it must leave no mark on the host.
    let builder = Generator::builder(rimeid::Layout::DEFAULT).node(1).isolated().rollback(rollback);
    let ids = if ticker { builder.ticker() } else { builder }.build()?;
    for _ in stdin().lines() {
        let answer = ids.next_id().map_or_else(|error| error.to_string(), |id| id.to_string());
        println!("{} {answer}", ids.status().rollbacks);
    }
    Ok(())
}

/// It is isolated, so that the store alone keeps the workers apart, as on several hosts.
fn leased(store: &Store, namespace: &str) -> Builder {
    let builder = Generator::builder(rimeid::layout!("time:41,node:4,seq:12,epoch=1577836800000"));
    builder.store(store).namespace(namespace).isolated().borrow(Duration::from_millis(20))
}

/// Fills every tick of its node, so that any overlap of two leases repeats an ID.
fn ids(builder: &Builder) -> Outcome {
    let ids = persist(|| builder.clone().build());
    let mut batch = [Id::default(); 1024];
    emit(|values| {
        values.extend(ids.next_id().map(Id::get));
        let written = ids.fill(&mut batch).map_or_else(|error| error.written(), |()| batch.len());
        values.extend(batch[..written].iter().map(|id| id.get()));
    })
}

fn segment(store: &Store, key: &str, each_ms: usize) -> Outcome {
    let segment =
        persist(|| Segment::builder(store, key).create(1).min_step(100).max_step(5000).build());
    emit(|values| {
        values.extend((0..each_ms).map_while(|_| segment.next_id().ok()));
        thread::sleep(Duration::from_millis(1));
    })
}

fn persist<T>(mut build: impl FnMut() -> Result<T, rimeid::Error>) -> T {
    loop {
        match build() {
            Ok(built) => return built,
            Err(error) if error.kind() == rimeid::ErrorKind::BadRecord => panic!("{error}"),
            Err(_) => thread::sleep(Duration::from_millis(50)),
        }
    }
}

/// Writes values as little-endian bytes, until the process is killed or the pipe is closed.
fn emit(mut take: impl FnMut(&mut Vec<u64>)) -> Outcome {
    let mut out = stdout().lock();
    let mut values = Vec::new();
    loop {
        take(&mut values);
        if values.is_empty() {
            thread::sleep(Duration::from_millis(5));
        }
        out.write_all(&values.drain(..).flat_map(u64::to_le_bytes).collect::<Vec<_>>())?;
        out.flush()?;
    }
}
