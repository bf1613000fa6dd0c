//! Counts the round trips to a SQL server, for a test and for a benchmark.

use std::{ops::RangeInclusive, sync::atomic::Ordering::SeqCst, thread};

use rimeid::{Generator, Layout, ManualClock, Store};

use super::{eventually, ms, now_ms, stores::Proxy, unguarded};

/// The nodes that are leased while counting. The other namespaces get the lower ones.
const NODES: RangeInclusive<u64> = 512..=1023;

/// The round trips of one piece of work, on a connection that was open already and on a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub open: u64,
    pub new: u64,
}

/// A connection lasts for a second, so work that met a new one by chance is done again.
fn count(proxy: &Proxy, mut work: impl FnMut()) -> Counts {
    let mut with_connects = |connects| {
        let [trips, attempts] = [&proxy.round_trips, &proxy.attempts].map(|it| it.load(SeqCst));
        work();
        let trips = proxy.round_trips.load(SeqCst) - trips;
        (proxy.attempts.load(SeqCst) - attempts == connects).then_some(trips)
    };
    let new = eventually("a new connection", || {
        thread::sleep(ms(1050));
        with_connects(1)
    });
    Counts { new, open: eventually("an open connection", || with_connects(0)) }
}

/// `url` names a database that nothing else uses.
pub fn of_a_renewal(url: &str) -> Counts {
    let (proxy, url) = Proxy::start(url);
    let clock = ManualClock::new(now_ms());
    let builder = Generator::builder(Layout::DEFAULT).store(url).clock(clock.clone());
    let ids = builder.nodes(NODES).horizon(ms(600)).max_skew(ms(600_000)).build().unwrap();
    let renew = || {
        clock.advance(ms(300));
        eventually("a renewal", || (ids.status().lease_left > Some(ms(500))).then_some(()));
    };
    // The first one notes that the table is there now.
    renew();
    count(&proxy, renew)
}

/// A claim and its release, beside this many other namespaces.
pub fn of_a_claim(url: &str, namespaces: u64) -> Counts {
    let on = |store: &Store| unguarded(Layout::DEFAULT).store(store);
    let direct = Store::open(url).unwrap();
    drop(on(&direct).nodes(NODES).build().unwrap());
    for number in 0..namespaces {
        drop(on(&direct).namespace(format!("other-{number}")).node(number).build().unwrap());
    }
    let (proxy, url) = Proxy::start(url);
    let store = Store::open(&url).unwrap();
    count(&proxy, || on(&store).nodes(NODES).build().unwrap().close().unwrap())
}
