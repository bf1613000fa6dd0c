//! IDs with times in the past.

use std::{fmt, ops::RangeInclusive, time::Duration};

use super::take::Reserver;
use crate::{
    generator::clock::SystemClock,
    node::lease::terms::Terms,
    store::records::{Losses, NameRecord, Stored},
    sys::random,
    value::{
        error::{Error, ErrorKind},
        id::Id,
        layout::Layout,
    },
};

const TRIES: u64 = 20;
const NEW_NAME: &str = "go on under another name";

/// Gives old rows IDs that carry their original times. From [`Builder::backfill`](crate::Builder::backfill).
///
/// It has a reserved node, and the store records what it has given out before you get it. So it never
/// repeats an ID, even if you stop it, run it again, or run two at once.
///
/// ```
/// use rimeid::{Generator, Layout};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let url = format!("file:{}", folder.path().display());
/// let backfill = Generator::builder(Layout::DEFAULT).store(url).backfill("old-orders")?;
/// let ids = backfill.ids_for(&[1_600_000_000_000, 1_600_000_000_000, 1_650_000_000_000])?;
/// assert!(ids[0] < ids[1] && ids[1] < ids[2]);
/// assert_eq!(Layout::DEFAULT.decode(ids[2])?.unix_ms(), 1_650_000_000_000);
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone)]
pub struct Backfill {
    terms: Terms,
    name: String,
    node: u64,
}

impl Backfill {
    pub(crate) fn new(terms: Terms, name: &str, node: u64) -> Self {
        Self { terms, name: name.to_owned(), node }
    }

    /// The reserved node.
    pub const fn node(&self) -> u64 {
        self.node
    }

    /// A new ID for each of these times, in the same order. Each call writes to the store, and blocks,
    /// so give it thousands of times at once.
    ///
    /// The times within a call may be in any order. Make the calls in order of time if you can, since
    /// each one that goes back uses up some of the layout's seqs. A tick gives a sixteenth of its IDs
    /// to rows of one time, which is 256 by default. Further rows get the ticks that follow.
    ///
    /// # Errors
    ///
    /// An error gives no ID.
    ///
    /// | Kind | When |
    /// |---|---|
    /// | [`OutOfRange`](ErrorKind::OutOfRange) | A time is before the layout's epoch, after the node was reserved, or one at which a generator may have had the node, also under a lease that the store has lost |
    /// | [`InvalidConfig`](ErrorKind::InvalidConfig) | The seqs are used up, or the store has failed over since the node was reserved. Go on under another name |
    /// | [`Store`](ErrorKind::Store) | The store is down, hung or refusing |
    pub fn ids_for(&self, unix_ms: &[u64]) -> Result<Vec<Id>, Error> {
        let mut rows = Vec::with_capacity(unix_ms.len());
        for (at, &time) in unix_ms.iter().enumerate() {
            self.terms.layout.shape.tick_at(time)?;
            rows.push((time, at));
        }
        rows.sort_unstable();
        let this = self.clone();
        self.terms.store.with_timeout(12, move |_| {
            let Self { terms, name, node } = &this;
            take(
                &Reserver { terms, name, clock: &SystemClock, random: &random::fresh },
                *node,
                &rows,
            )
            .map_err(|error| error.in_context(format_args!("the backfill {name:?}")))
        })
    }
}

/// Gives the rows their IDs, and records them. `rows` has each time with its place in the result, in
/// order of time.
pub(crate) fn take(
    reserver: &Reserver<'_>,
    node: u64,
    rows: &[(u64, usize)],
) -> Result<Vec<Id>, Error> {
    let Reserver { terms: Terms { store, namespace, layout, .. }, name, clock, random } = reserver;
    let at = NameRecord::at(namespace, name);
    for conflicts in 1..=TRIES {
        let Some(Stored { value: mut record, record: stored }) =
            store.read(&at)?.filter(|it| it.value.node == node)
        else {
            return Err(Error::config(format_args!("the store has lost its record; {NEW_NAME}")));
        };
        let ids = place(layout, &mut record, &times_in_doubt(reserver)?, rows)?;
        if store.write(&at, Some(&stored), &record)?.is_again() {
            clock.sleep(Duration::from_micros(random() % (2000 * conflicts)));
            continue;
        }
        // This comes after the write. If a fail-over loses that later, the next call ends here.
        if reserver.present()?.is_some_and(|present| present.era.id != record.era) {
            return Err(Error::config(format_args!(
                "the store may have lost writes since its node was reserved, and with them the \
                 record of some IDs; {NEW_NAME}"
            )));
        }
        return Ok(ids);
    }
    Err(Error::new(ErrorKind::Store, "other runs keep changing its record"))
}

fn times_in_doubt(reserver: &Reserver<'_>) -> Result<Vec<RangeInclusive<u64>>, Error> {
    let present = reserver.present()?;
    let recorded = reserver.terms.store.read(&Losses::at())?.map(|stored| stored.value);
    reserver.terms.ledger()?.times_in_doubt(recorded.unwrap_or_default(), present.as_ref())
}

/// Works out the rows' IDs, and moves the record past them.
fn place(
    layout: &Layout,
    record: &mut NameRecord,
    in_doubt: &[RangeInclusive<u64>],
    rows: &[(u64, usize)],
) -> Result<Vec<Id>, Error> {
    let shape = &layout.shape;
    let NameRecord { node, floor_ms, since_ms, .. } = *record;
    let mut ids = vec![Id::default(); rows.len()];
    for &(unix_ms, at) in rows {
        let asked = shape.nearest_tick(unix_ms);
        let refuse = |why: fmt::Arguments<'_>| {
            Err(Error::new(ErrorKind::OutOfRange, format_args!("Unix ms {unix_ms} {why}")))
        };
        if floor_ms > 0 && asked <= shape.nearest_tick(floor_ms) {
            return refuse(format_args!(
                "is too early, since node {node} has been in use until {floor_ms}; use another \
                 name, after giving the namespace nodes that were never leased"
            ));
        }
        let Some((tick, seq)) = record.progress.next(asked, shape.max_seq()) else {
            return Err(Error::config(format_args!(
                "its times have gone back so often that its seqs are used up; sort the rows by time, \
                 and {NEW_NAME}"
            )));
        };
        let has_tick = |span: &&RangeInclusive<u64>| {
            (shape.nearest_tick(*span.start())..=shape.nearest_tick(*span.end())).contains(&tick)
        };
        if let Some(span) = in_doubt.iter().find(has_tick).filter(|it| *it.start() <= since_ms) {
            return refuse(format_args!(
                "lies between {} and {}, when any node may have been in use under a lease that the store \
                 has since lost; give such rows a time outside that span",
                span.start(),
                span.end()
            ));
        }
        if tick > shape.nearest_tick(since_ms) {
            return refuse(format_args!(
                "needs an ID from after {since_ms}, when the node was reserved; if that time is \
                 right and has passed, {NEW_NAME}"
            ));
        }
        ids[at] = layout.compose(shape.start_ms(tick), node, seq)?;
    }
    Ok(ids)
}

impl fmt::Debug for Backfill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, node, .. } = self;
        f.debug_struct("Backfill").field("name", name).field("node", node).finish_non_exhaustive()
    }
}
