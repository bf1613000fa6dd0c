//! Repairs to a namespace's nodes. Each is a compare-and-set, so it loses no write that came meanwhile.

use std::{
    ops::{RangeBounds, RangeInclusive},
    time::SystemTime,
};

use super::common::{both_clocks_ms, changed_meanwhile, once, terms_of};
use crate::{
    node::{
        lease::{keeper, terms::MAX_SKEW},
        ledger::{HOW_TO_GET_SPARES, Ledger, Now, Present, Standing},
    },
    store::{
        Store,
        codec::damaged,
        records::{Lease, Stored, TermsRecord, lease},
    },
    sys,
    value::{
        error::Error,
        layout::shape::Shape,
        time::{millis, unix_ms},
    },
};

/// Of the nodes that are added to a range, this many are tested for owners. A claim tests its own.
const MAX_TESTED: usize = 1 << 16;

impl Store {
    /// Changes the nodes that a namespace can lease.
    ///
    /// Running generators keep to the nodes that are in both ranges, and every new one must give the
    /// new range. Make sure that no fixed generator uses a node that you add. Other namespaces can
    /// then lease the nodes that you leave out. If spare nodes are among those, this takes 10 s.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) if the namespace does not exist or is in a
    /// quiet period, the range is empty, a node outside it is in use or reserved, or a node that it adds is another
    /// namespace's; [`OutOfRange`](crate::ErrorKind::OutOfRange) if it does not fit the layout; and
    /// those of the store.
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
        let name = namespace.to_owned();
        let bounds = (nodes.start_bound().cloned(), nodes.end_bound().cloned());
        self.with_timeout(8, move |store| set_nodes(store, &name, bounds))?;
        self.give_spares_back(namespace, None).map_err(|error| {
            error.in_context(
                "the range is changed, but spare nodes may be left outside it, so run this again",
            )
        })
    }

    /// Frees a node that was leased far into the future by a wrong clock. Gives the lease as it was.
    ///
    /// **Its holder must have stopped, and this host's clock must be right.** If the holder made IDs
    /// while its clock was ahead, those can be made again when that time comes. Delete them, or keep
    /// the node out of use at that time.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) if the node has no lease or is reserved, its lease ends
    /// within two days anyway, its holder is seen to be running on this host, or this host's clock is
    /// seen to be wrong; and those of the store.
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
        self.with_timeout(6, move |store| free_node(store, &name, node))
    }
}

fn free_node(store: &Store, name: &str, node: u64) -> Result<Lease, Error> {
    let layout = terms_of(store, name)?.value.layout;
    let refuse = |why: &str| Err(Error::config(format_args!("node {node} of {name:?} {why}")));
    let Some(stored) = store.read(&Lease::at(name, node))? else {
        return refuse("has never been leased");
    };
    let lease = &stored.value;
    let [earlier_ms, now_ms] = both_clocks_ms(store)?;
    let standing = |at_ms| Standing::of(lease, &layout.shape, Now::of_host(at_ms));
    match standing(earlier_ms) {
        Standing::Reserved(reservation) => {
            return refuse(&format!("is reserved for good, as {reservation:?}"));
        }
        Standing::Spare => return refuse(&format!("is among the spares; {HOW_TO_GET_SPARES}")),
        free if free.is_free() => return refuse("is not blocked: its lease has ended"),
        _ if !standing(now_ms).is_blocked() => {
            return refuse(
                "is not blocked by a wrong clock, as far as can be told: its lease ends within two \
                 days, which a long horizon or borrowing can explain; wait, or use another node",
            );
        }
        _ => {}
    }
    if now_ms - earlier_ms > millis(MAX_SKEW) || now_ms < layout.epoch_unix_ms() {
        return refuse(
            "is not freed while this host's clock or the store's is wrong; correct it first",
        );
    }
    let is_running = lease.host == lease::host() && sys::has_thread(lease.pid, keeper::THREAD);
    if !lease.released && is_running {
        let pid = lease.pid;
        return refuse(&format!("is held by process {pid}, which is running; stop it first"));
    }
    take_away(store, name, &stored, now_ms).map(|()| stored.value)
}

/// The work of [`Store::set_nodes`] apart from the spares, on the caller's thread.
pub(crate) fn set_nodes(
    store: &Store,
    name: &str,
    nodes: impl RangeBounds<u64>,
) -> Result<(), Error> {
    let Stored { value: TermsRecord { layout, nodes: old }, record } = terms_of(store, name)?;
    let nodes = layout.node_range(nodes);
    layout.node_bits(*nodes.end())?;
    if nodes.is_empty() {
        return Err(Error::config(format_args!("the range of nodes, {nodes:?}, is empty")));
    }
    let present = Present::read(store, None, MAX_SKEW, || unix_ms(SystemTime::now()))?;
    let [now_ms, _] = both_clocks_ms(store)?;
    let now = Now::of_host(now_ms);
    let read_alone = || Ledger::read(store, name, layout.shape, true);
    let mut ledger = read_alone()?;
    let has_leases = ledger.book().known_leases().next().is_some();
    if !has_leases || ledger.book().known_leases().any(|stored| !stored.value.is_isolated) {
        ledger = Ledger::read(store, name, layout.shape, false)?;
    }
    ledger.refuse_if_quiet(store, present.as_ref(), now)?;

    let is_left_out = |node: &u64| old.contains(node) && !nodes.contains(node);
    if let Some((node, _)) =
        ledger.book().leases.iter().find(|(node, it)| it.is_err() && is_left_out(node))
    {
        return Err(damaged(format_args!("the record of node {node}, which would be left out,")));
    }
    if let Some(problem) = in_use_outside(&ledger, &layout.shape, &nodes, now) {
        return Err(Error::config(problem));
    }
    let mut added = nodes.clone().take(MAX_TESTED).filter(|node| !old.contains(node));
    if let Some((node, rival)) = added.find_map(|node| Some((node, ledger.rival(node)?))) {
        return Err(Error::config(format_args!(
            "node {node} belongs to the namespace {rival:?}; leave it out of that one's range first"
        )));
    }
    // A holder that was only paused must not renew on a node that is given up.
    for stored in ledger.book().known_leases() {
        if !stored.value.released && !stored.value.is_spare() && !nodes.contains(&stored.value.node)
        {
            take_away(store, name, stored, stored.value.until_unix_ms)?;
        }
    }
    once(store.write(
        &TermsRecord::at(name),
        Some(&record),
        &TermsRecord { layout, nodes: nodes.clone() },
    )?)?;

    // A holder writes its lease and then reads the terms. We do the reverse, so one sees the other.
    // Putting the old range back would not be safe, since another namespace may have taken a node.
    if let Some(problem) = in_use_outside(&read_alone()?, &layout.shape, &nodes, now) {
        return Err(Error::config(format_args!(
            "the range is now {nodes:?}, but a claim came at the same moment, and ends at its next renewal: {problem}"
        )));
    }
    match present {
        Some(present) if !present.era.is_present(store)? => Err(changed_meanwhile()),
        _ => Ok(()),
    }
}

/// What stands in the way, if a node outside the range may still be used.
fn in_use_outside(
    ledger: &Ledger,
    shape: &Shape,
    nodes: &RangeInclusive<u64>,
    now: Now,
) -> Option<String> {
    let leases = ledger.book().known_leases().map(|stored| &stored.value);
    leases.filter(|lease| !nodes.contains(&lease.node)).find_map(|lease| {
        let Lease { node, host, pid, .. } = lease;
        let why = match Standing::of(lease, shape, now) {
            Standing::Reserved(name) => format!("is reserved for good, as {name:?}; keep it in the range"),
            standing @ Standing::InUse { left_ms } => {
                let or_free = if standing.is_blocked() { ", or free the node if a wrong clock leased it" } else { "" };
                let wait = format!("wait {} s{or_free}", left_ms.div_ceil(1000));
                match lease.released {
                    true => format!("has IDs with times in the future; {wait}"),
                    false => format!("is in use by process {pid} on {host}; stop that, or, if it has crashed, {wait}"),
                }
            }
            _ => return None,
        };
        Some(format!("node {node} is outside {nodes:?}, and {why}"))
    })
}

/// Releases another's lease. It gets a new token, so that a holder which is still running finds that
/// it has lost the node.
fn take_away(
    store: &Store,
    namespace: &str,
    stored: &Stored<Lease>,
    until_ms: u64,
) -> Result<(), Error> {
    let Stored { value: lease, record } = stored;
    let freed =
        Lease { until_unix_ms: until_ms, released: true, token: !lease.token, ..lease.clone() };
    once(store.write(&Lease::at(namespace, lease.node), Some(record), &freed)?)
}
