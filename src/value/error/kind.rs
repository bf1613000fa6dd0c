/// What went wrong, for code that has to decide. The error's message has the values.
///
/// ```
/// use rimeid::{ErrorKind, Id};
///
/// assert_eq!("12x".parse::<Id>().unwrap_err().kind(), ErrorKind::InvalidText);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text does not describe a layout.
    InvalidLayout,
    /// The text has a bad character or the wrong length for an ID.
    InvalidText,
    /// A field was named that the layout lacks, or a node field was left out.
    InvalidField,
    /// A value does not fit its field, its layout or its integer type.
    OutOfRange,
    /// Every ID of the current tick is taken.
    TickFull,
    /// The clock went back, and the [`Rollback`](crate::Rollback) policy does not carry on.
    ClockBehind,
    /// The clock reads a time before the layout's epoch or past its end date.
    ClockOutOfRange,
    /// A call waited as long as it may, and got no ID.
    TimedOut,
    /// The generator was closed.
    Closed,
    /// The value was made before a `fork`, and this process is the child.
    Forked,
    /// An option is missing, out of bounds or at odds with another.
    InvalidConfig,
    /// The operating system refused a thread, a fork handler or the host guard's files, or the target
    /// has no clock.
    System,
    /// The lease, or a fixed node's mark on its host, does not cover the current tick. It is being
    /// renewed in the background.
    LeaseExpired,
    /// The fixed node, or every node that could be leased, is in use.
    NoFreeNode,
    /// This host's clock is too far from the store's.
    ClockSkew,
    /// The namespace was set up with another layout or other leasable nodes.
    NamespaceMismatch,
    /// The store is down, hung or refusing.
    Store,
    /// A stored record is damaged, has an unknown format version, or has gone backwards.
    BadRecord,
    /// The store has no counter for this segment key.
    UnknownKey,
    /// The segment's ranges are used up, and the next has not arrived yet.
    SegmentEmpty,
}
