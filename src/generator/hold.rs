//! What keeps a generator's node for it.
#![cfg(feature = "std")]

use std::time::Duration;

use crate::value::error::Error;

/// A lease, or the host's guard on a fixed node. It extends the generator's grant from a thread of its
/// own, and gives the node up when it is dropped.
pub(crate) trait Hold: Send + Sync {
    /// Whether the node is leased. Unlike the other calls, this one may be made in a forked child.
    fn is_lease(&self) -> bool;

    /// How far ahead a lease was last written.
    fn horizon(&self) -> Option<Duration>;

    /// Why the grant could not be extended at the latest try.
    fn error(&self) -> Option<Error>;

    /// Gives the node up. The generator has been closed.
    fn release(&self) -> Result<(), Error>;
}
