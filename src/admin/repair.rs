//! Repairs to a namespace's nodes. Each is a compare-and-set, so it loses no write that came meanwhile.

use std::ops::{RangeBounds, RangeInclusive};

use super::{DEFAULT_REACH_MS, changed_meanwhile};
use crate::{
    clock::{Clock, SystemClock, millis, unix_ms},
    error::Error,
    fence::{Era, FenceRecord, HOW_TO_RESET, LONG_QUIET, report},
    lease::{
        keeper,
        namespace::{KEY, TermsRecord},
        owners::Owners,
        record::{self, Listing, Stored},
        terms::{MAX_SKEW, Terms},
    },
    store::{
        Backend, Incarnation, Store, envelope,
        lease::{self, Lease},
    },
    sys,
};

/// Of the nodes that are added to a range, this many are tested for owners. A claim tests its own.
const MAX_TESTED: usize = 1 << 16;

impl Store {
    /// Changes the nodes that a namespace can lease.
    ///
    /// Running generators keep to the nodes that are in both ranges, and every new one must give the
    /// new range. Make sure that no fixed generator uses a node that you add. Other namespaces can
    /// then lease the nodes that you leave out.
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
        let (name, bounds) =
            (namespace.to_owned(), (nodes.start_bound().cloned(), nodes.end_bound().cloned()));
        self.with_timeout(8, move |store| set_nodes(store, &name, bounds))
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
        self.with_timeout(6, move |store| {
            let terms = store.get(&name, KEY)?.ok_or_else(|| no_namespace(&name))?;
            let epoch_ms = TermsRecord::decode(&name, &terms.value)?.layout.epoch_unix_ms();
            let refuse =
                |why: &str| Err(Error::config(format_args!("node {node} of {name:?} {why}")));
            let Some(stored) = record::get(store, &name, node)? else {
                return refuse("has never been leased");
            };
            let (lease, [earlier_ms, now_ms]) = (&stored.lease, store.both_clocks_ms()?);
            if let Some(reservation) = lease.reservation() {
                return refuse(&format!("is reserved for good, as {reservation:?}"));
            } else if lease.until_unix_ms <= earlier_ms {
                return refuse("is not blocked: its lease has ended");
            } else if lease.until_unix_ms <= now_ms + millis(Terms::LONGEST_LEAD) {
                return refuse(
                    "is not blocked by a wrong clock, as far as can be told: its lease ends within two \
                     days, which a long horizon or borrowing can explain; wait, or use another node",
                );
            }
            if now_ms - earlier_ms > millis(MAX_SKEW) || now_ms < epoch_ms {
                return refuse("is not freed while this host's clock or the store's is wrong; correct it first");
            }
            let is_running = lease.host == lease::host() && sys::has_thread(lease.pid, keeper::THREAD);
            if !lease.released && is_running {
                let pid = lease.pid;
                return refuse(&format!("is held by process {pid}, which is running; stop it first"));
            }
            take_away(store, &name, &stored, now_ms).map(|()| stored.lease)
        })
    }
}

/// The work of [`Store::set_nodes`], on the caller's thread.
pub(crate) fn set_nodes(
    store: &Store,
    name: &str,
    nodes: impl RangeBounds<u64>,
) -> Result<(), Error> {
    let record = store.get(name, KEY)?.ok_or_else(|| no_namespace(name))?;
    let TermsRecord { layout, nodes: old } = TermsRecord::decode(name, &record.value)?;
    let nodes = layout.node_range(nodes);
    layout.node_bits(*nodes.end())?;
    if nodes.is_empty() {
        return Err(Error::config(format_args!("the range of nodes, {nodes:?}, is empty")));
    }
    let era = Era::enter(store, None, || unix_ms(SystemClock.now()))?;
    let [now_ms, _] = store.both_clocks_ms()?;
    refuse_in_quiet_period(store, name, era.as_ref(), now_ms)?;

    let Listing { leases, damaged } = record::list(store, name)?;
    if let Some(node) = damaged.iter().find(|node| old.contains(node) && !nodes.contains(node)) {
        return Err(envelope::damaged(format_args!(
            "the record of node {node}, which would be left out,"
        )));
    }
    if let Some(problem) = in_use_outside(&leases, &nodes, now_ms) {
        return Err(Error::config(problem));
    }
    if leases.is_empty() || leases.iter().any(|stored| !stored.lease.is_isolated) {
        let owners = Owners::of(store, name, layout.shape)?;
        let mut added = nodes.clone().take(MAX_TESTED).filter(|node| !old.contains(node));
        if let Some((node, rival)) = added.find_map(|node| Some((node, owners.rival(node)?))) {
            return Err(Error::config(format_args!(
                "node {node} belongs to the namespace {rival:?}; leave it out of that one's range first"
            )));
        }
    }
    // A holder that was only paused must not renew on a node that is given up.
    for stored in leases.iter().filter(|it| !it.lease.released && !nodes.contains(&it.lease.node)) {
        take_away(store, name, stored, stored.lease.until_unix_ms)?;
    }
    if !(TermsRecord { layout, nodes: nodes.clone() }).put(store, name, Some(&record))? {
        return Err(changed_meanwhile());
    }

    // A holder writes its lease and then reads the terms. We do the reverse, so one sees the other.
    // Putting the old range back would not be safe, since another namespace may have taken a node.
    if let Some(problem) = in_use_outside(&record::list(store, name)?.leases, &nodes, now_ms) {
        return Err(Error::config(format_args!(
            "the range is now {nodes:?}, but a claim came at the same moment, and ends at its next renewal: {problem}"
        )));
    }
    match era {
        Some((era, _)) if !era.is_present(store)? => Err(changed_meanwhile()),
        _ => Ok(()),
    }
}

/// In a quiet period, a node may be in use although the store has no lease for it.
pub(crate) fn refuse_in_quiet_period(
    store: &Store,
    name: &str,
    era: Option<&(Era, Incarnation)>,
    now_ms: u64,
) -> Result<(), Error> {
    let mut until_ms = report::quiet_until_ms(store)?;
    if let Some((era, incarnation)) = era {
        let fence = FenceRecord::get(store, name)?.map(|(fence, _)| fence);
        until_ms = until_ms.max(fence.as_ref().map_or(0, |fence| fence.floor_ms));
        // No generator has looked since the fail-over, so no floor has been recorded yet.
        if fence.as_ref().map_or(era.follows_loss, |it| !incarnation.has_name(&it.incarnation)) {
            let reach_ms = fence.map_or(DEFAULT_REACH_MS, |fence| fence.reach_ms);
            let length_ms = reach_ms.saturating_add(millis(MAX_SKEW + incarnation.overlap));
            until_ms = until_ms.max(era.began_ms.saturating_add(length_ms));
        }
    }
    let advice = match until_ms.saturating_sub(now_ms) {
        0 => return Ok(()),
        left_ms if left_ms > millis(LONG_QUIET) => format!("it is so long because {HOW_TO_RESET}"),
        _ => "try again then".to_owned(),
    };
    Err(Error::config(format_args!(
        "the store may have lost leases that are in use, so {name:?} is in a quiet period for another {} s; {advice}",
        (until_ms - now_ms).div_ceil(1000)
    )))
}

/// What stands in the way, if a node outside the range may still be used.
fn in_use_outside(leases: &[Stored], nodes: &RangeInclusive<u64>, now_ms: u64) -> Option<String> {
    let mut outside = leases.iter().map(|it| &it.lease).filter(|it| !nodes.contains(&it.node));
    let lease @ Lease { node, host, pid, .. } = outside.find(|it| it.until_unix_ms > now_ms)?;
    let left_ms = lease.until_unix_ms - now_ms;
    let wait = match left_ms > millis(Terms::LONGEST_LEAD) {
        true => format!("wait {} s, or free the node if a wrong clock leased it", left_ms / 1000),
        false => format!("wait {} s", left_ms.div_ceil(1000)),
    };
    let why = match lease.reservation() {
        Some(name) => format!("is reserved for good, as {name:?}; keep it in the range"),
        None if lease.released => format!("has IDs with times in the future; {wait}"),
        None => format!(
            "is in use by process {pid} on {host}; stop that, or, if it has crashed, {wait}"
        ),
    };
    Some(format!("node {node} is outside {nodes:?}, and {why}"))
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
