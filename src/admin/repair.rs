//! Repairs. Each is a compare-and-set or an addition, so it loses no write that came meanwhile.

use std::ops::RangeBounds;

use crate::{
    error::{Error, ErrorKind},
    lease::{
        fence::FenceRecord,
        namespace::{KEY, TermsRecord},
        record::{self, Stored},
    },
    store::{Backend, Reservation, Store, lease::Lease, names},
};

/// A lease that ends within this time is not freed, since its holder may well be running.
const SOON_MS: u64 = 120_000;

impl Store {
    /// Raises a segment's counter so that its next value is at least `next`, and gives the next
    /// value afterwards. It never lowers a counter, and is safe while segments run.
    ///
    /// Segments that are running still use up the ranges that they have in hand.
    ///
    /// # Errors
    ///
    /// [`UnknownKey`](ErrorKind::UnknownKey) if there is no such counter,
    /// [`OutOfRange`](ErrorKind::OutOfRange) above `i64::MAX`, and those of the store.
    ///
    /// ```
    /// use rimeid::{Segment, Store};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = Store::open(&format!("file:{}", folder.path().display()))?;
    /// Segment::builder(&store, "orders").create(1).build()?;
    /// assert_eq!(store.raise_counter("orders", 5_000_000)?, 5_000_000);
    /// assert_eq!(store.raise_counter("orders", 7)?, 5_000_000);
    /// assert_eq!(store.counters()?[0].1.next, 5_000_000);
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn raise_counter(&self, key: &str, next: u64) -> Result<u64, Error> {
        names::check("key", key)?;
        let key = key.to_owned();
        self.with_timeout(4, move |store| {
            let found = Backend::counters(store)?.into_iter().find(|(name, _)| *name == key);
            let (_, counter) = found.ok_or_else(|| {
                Error::new(
                    ErrorKind::UnknownKey,
                    format_args!("the store has no segment key {key:?}"),
                )
            })?;
            match next.saturating_sub(counter.next) {
                0 => Ok(counter.next),
                len => Ok(store.reserve(&key, &Reservation::new(len..=len, None))?.end),
            }
        })
    }

    /// Changes the nodes that a namespace can lease.
    ///
    /// Running generators keep their nodes, but every new claim must give the new range. Make sure
    /// that no fixed generator uses a node that you add. Other namespaces can then lease the nodes that
    /// you leave out. If no node is held, this also cuts the
    /// length of a quiet period back to the default, if a long horizon had raised it.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](ErrorKind::InvalidConfig) if the namespace does not exist, the range is
    /// empty, or a node outside it is in use; [`OutOfRange`](ErrorKind::OutOfRange) if it does not
    /// fit the layout; and those of the store.
    ///
    /// ```
    /// use rimeid::{Generator, Layout, Store};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = Store::open(&format!("file:{}", folder.path().display()))?;
    /// let builder = Generator::builder(Layout::DEFAULT).store(&store);
    /// let _on_node_0 = builder.clone().node(0).build()?;
    /// assert!(store.set_nodes("default", 512..=1023).is_err());
    /// store.set_nodes("default", 0..=1)?;
    /// assert_eq!(builder.nodes(0..=1).build()?.status().node, 1);
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn set_nodes(&self, namespace: &str, nodes: impl RangeBounds<u64>) -> Result<(), Error> {
        let (name, bounds) =
            (namespace.to_owned(), (nodes.start_bound().cloned(), nodes.end_bound().cloned()));
        self.with_timeout(8, move |store| {
            let record = store.get(&name, KEY)?.ok_or_else(|| no_namespace(&name))?;
            let layout = TermsRecord::decode(&name, &record.value)?.layout;
            let nodes = layout.node_range(bounds);
            layout.node_bits(*nodes.end())?;
            if nodes.is_empty() {
                return Err(Error::config(format_args!("the range of nodes, {nodes:?}, is empty")));
            }
            let now_ms = store.now_ms()?;
            let (in_use, ended): (Vec<_>, Vec<_>) = record::list(store, &name)?
                .into_iter()
                .partition(|stored| stored.lease.until_unix_ms > now_ms);
            if let Some(lease) = in_use.iter().map(|stored| &stored.lease).find(|lease| !nodes.contains(&lease.node)) {
                let Lease { node, host, pid, .. } = lease;
                let left_ms = lease.until_unix_ms - now_ms;
                let wait = match left_ms {
                    ..=SOON_MS => format!("wait {} s", left_ms.div_ceil(1000)),
                    _ => format!("wait {} s, or free the node if a wrong clock leased it", left_ms / 1000),
                };
                let why = match lease.released {
                    true => format!("has IDs with times in the future; {wait}"),
                    false => format!("is in use by process {pid} on {host}; stop that, or, if it has crashed, {wait}"),
                };
                return Err(Error::config(format_args!("node {node} is outside {nodes:?}, and {why}")));
            }
            // A holder that was only paused must not renew on a node that is given up.
            for stored in ended.iter().filter(|it| !it.lease.released && !nodes.contains(&it.lease.node)) {
                take_away(store, &name, stored, stored.lease.until_unix_ms)?;
            }
            if !(TermsRecord { layout, nodes }).put(store, &name, Some(&record))? {
                return Err(changed_meanwhile());
            }
            if in_use.is_empty() { FenceRecord::forget_reach(store, &name) } else { Ok(()) }
        })
    }

    /// Frees a node that was leased far into the future by a wrong clock. Gives the lease as it was.
    ///
    /// **Its holder must have stopped.** If it made IDs while its clock was ahead, those can be made
    /// again when that time comes. Delete them, or keep the node out of use at that time.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](ErrorKind::InvalidConfig) if the node has no lease, its lease ends within
    /// two minutes anyway, or its holder is seen to be running on this host; and those of the store.
    ///
    /// ```
    /// use rimeid::{Generator, Layout, ManualClock, Store};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = Store::open(&format!("file:{}", folder.path().display()))?;
    /// let builder = Generator::builder(Layout::DEFAULT).store(&store).node(3);
    /// let in_2080 = 3_471_292_800_000;
    /// builder.clone().clock(ManualClock::new(in_2080)).build()?.next_id()?;
    ///
    /// assert_eq!(store.free_node("default", 3)?.until_unix_ms, in_2080);
    /// assert_eq!(builder.build()?.status().node, 3);
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn free_node(&self, namespace: &str, node: u64) -> Result<Lease, Error> {
        let name = namespace.to_owned();
        self.with_timeout(6, move |store| {
            store.get(&name, KEY)?.ok_or_else(|| no_namespace(&name))?;
            let refuse =
                |why: &str| Err(Error::config(format_args!("node {node} of {name:?} {why}")));
            let Some(stored) = record::get(store, &name, node)? else {
                return refuse("has never been leased");
            };
            let (lease, now_ms) = (&stored.lease, store.now_ms()?);
            if lease.until_unix_ms <= now_ms + SOON_MS {
                return refuse(
                    "is not blocked by a wrong clock: it is free, or has an ordinary lease",
                );
            }
            let reach_ms = FenceRecord::get(store, &name)?.map_or(0, |(fence, _)| fence.reach_ms);
            if !lease.released && lease.until_unix_ms <= now_ms.saturating_add(reach_ms) {
                return refuse(
                    "has an ordinary lease with a long horizon, which no wrong clock made",
                );
            }
            let is_running_here =
                lease.host == crate::store::lease::host() && crate::sys::is_running(lease.pid);
            if !lease.released && is_running_here {
                return refuse(&format!(
                    "is held by process {}, which is running; stop it first",
                    lease.pid
                ));
            }
            take_away(store, &name, &stored, now_ms).map(|()| stored.lease)
        })
    }
}

/// Releases another's lease. It gets a new token, so that a holder which is still running finds that
/// it has lost the node.
fn take_away(store: &Store, namespace: &str, stored: &Stored, until_ms: u64) -> Result<(), Error> {
    let Stored { lease, record } = stored;
    let freed =
        Lease { until_unix_ms: until_ms, released: true, token: !lease.token, ..lease.clone() };
    let written =
        store.compare_and_set(namespace, &lease.node.to_string(), Some(record), &freed.encode())?;
    written.map(drop).ok_or_else(changed_meanwhile)
}

fn no_namespace(name: &str) -> Error {
    Error::config(format_args!("the store has no namespace {name:?}"))
}

fn changed_meanwhile() -> Error {
    Error::new(ErrorKind::Store, "another process changed a record meanwhile; try again")
}
