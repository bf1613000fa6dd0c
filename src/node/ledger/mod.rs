//! One namespace's view of a store's records, and the rules that it follows from them.
//!
//! Claims, reservations, backfills, listings, checks and repairs all ask here whether it is
//! [`quiet`], what a node's [`standing`] is, and which nodes are [`spares`].
//! Only [`read`] calls the store.

mod owners;
mod quiet;
mod read;
mod spares;
mod standing;
mod view;

pub(crate) use self::{
    quiet::{HOW_TO_RESET, LONG_QUIET, Present, Quiet},
    spares::{HOW_TO_GET_SPARES, LEAST_RANGE, Spare, most_spares, range_len},
    standing::{LONGEST_LEAD_MS, Now, Standing},
    view::Ledger,
};
