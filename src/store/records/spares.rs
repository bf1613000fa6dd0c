//! A namespace's spare nodes, as they are stored.
//!
//! A spare's ordinary record is a reservation, which keeps every release off the node. Its lease is a
//! second record, in a namespace of its own. That also holds the one [`SparesRecord`].

use std::fmt;

use super::{
    address::{Address, Kind},
    fence::LAG_MS,
    lease::Lease,
};
use crate::store::codec::{Codec, Fields, checksum};

/// A spare's lease may end this long after the quiet period, so that its holder has time to move.
pub(crate) const GRACE_MS: u64 = 10_000;
/// The namespaces of the spares' leases start with this.
pub(crate) const PREFIX: &str = "_spares-";
/// The name of a spare's reservation. No user can give it.
const RESERVATION: &str = "(spare)";
/// In a spare's lease, this stands for the host once the node is no longer to be used as a spare.
const RETIRED: &str = "(retired)";

/// When the spares may be used, in the latest quiet period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SparesRecord {
    /// The most spares that an operator allows.
    pub(crate) most: u64,
    /// The ID of the era, and the fence's floor, which together tell quiet periods apart.
    pub(crate) period: (u64, u64),
    /// A new claim owns only later ticks, and is not made before this time.
    pub(crate) from_ms: u64,
    /// No lease of a spare ends later. This never goes down, except by a repair.
    pub(crate) until_ms: u64,
    /// The store's time when this record was first seen there, or 0 if that is yet to come.
    pub(crate) seen_ms: u64,
}

impl SparesRecord {
    pub(crate) const NEW: Self =
        Self { most: u64::MAX, period: (0, 0), from_ms: 0, until_ms: 0, seen_ms: 0 };

    /// The namespace's own name could make this one too long.
    pub(crate) fn namespace(namespace: &str) -> String {
        format!("{PREFIX}{:016x}", checksum(namespace))
    }

    pub(crate) fn at(namespace: &str) -> Address<Self> {
        Address::new(&Self::namespace(namespace), "period")
    }

    /// The record for a quiet period in which spares that are held can be renewed, and none is claimed.
    pub(crate) fn closed(self, period: (u64, u64)) -> Self {
        let until_ms = self.until_ms.max(period.1.saturating_add(GRACE_MS));
        Self { period, from_ms: until_ms, until_ms, seen_ms: 0, ..self }
    }

    /// The record for one in which they can be claimed too, once the earlier leases have all ended.
    pub(crate) fn opened(self, period: (u64, u64), now_ms: u64) -> Self {
        Self { from_ms: self.until_ms.max(now_ms), ..self.closed(period) }
    }

    /// How long it is until the replicas have this record. Until then nothing may rest on it.
    pub(crate) fn ages_in_ms(&self, now_ms: u64) -> u64 {
        match self.seen_ms {
            0 => LAG_MS,
            seen_ms => seen_ms.saturating_add(LAG_MS).saturating_sub(now_ms),
        }
    }
}

impl Codec for SparesRecord {
    const KIND: &str = "spares";

    fn body(&self) -> String {
        let Self { most, period: (era, floor), from_ms: from, until_ms: until, seen_ms: seen } =
            self;
        format!("most={most} era={era} floor={floor} from={from} until={until} seen={seen}")
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        Some(Self {
            most: body.next("most")?,
            period: (body.next("era")?, body.next("floor")?),
            from_ms: body.next("from")?,
            until_ms: body.next("until")?,
            seen_ms: body.next("seen")?,
        })
    }
}

impl Kind for SparesRecord {
    fn describe(namespace: &str, key: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the spare nodes' record {key:?} in {namespace:?}")
    }
}

impl Lease {
    /// Where the lease of a spare is.
    pub(crate) fn of_spare_at(namespace: &str, node: u64) -> Address<Self> {
        Address::new(&SparesRecord::namespace(namespace), node)
    }

    /// The reservation that makes a node a spare. The low half of its token keeps `used_ms`, the latest
    /// time for which the node has been used.
    pub(crate) fn spare(
        node: u64,
        end_ms: u64,
        claim_id: u64,
        used_ms: u64,
        is_isolated: bool,
    ) -> Self {
        let lease = Self::reserved(RESERVATION, node, end_ms, claim_id, is_isolated);
        Self { token: lease.token | u128::from(used_ms), ..lease }
    }

    /// Whether this is such a reservation.
    pub(crate) fn is_spare(&self) -> bool {
        self.reservation() == Some(RESERVATION)
    }

    /// For such a reservation: a released lease that ends at `until_ms`, or at the node's last use if that
    /// is later.
    pub(crate) fn released_spare(&self, until_ms: u64) -> Self {
        let used_ms = u64::try_from(self.token & u128::from(u64::MAX)).unwrap_or(u64::MAX);
        let host = RESERVATION.to_owned();
        Self { until_unix_ms: until_ms.max(used_ms), released: true, host, ..self.clone() }
    }

    /// The same, but nobody may claim it.
    pub(crate) fn retired_spare(&self, until_ms: u64) -> Self {
        Self { host: RETIRED.to_owned(), ..self.released_spare(until_ms) }
    }

    /// The ordinary record of a node that is no longer a spare.
    pub(crate) fn former_spare(&self, until_ms: u64) -> Self {
        Self { host: "(former-spare)".to_owned(), ..self.released_spare(until_ms) }
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.host == RETIRED
    }
}
