//! Each kind of record: where it is kept, and what it holds. docs/formats.md lists them.
//!
//! Every release reads every key of a lease's namespace as a lease. So each other kind of record is in a
//! namespace that starts with `_`.

mod access;
mod address;
pub(crate) mod ceiling;
mod era;
mod fence;
pub(crate) mod lease;
mod losses;
mod owner;
mod quiet;
mod reserved;
mod restore;
mod sighting;
pub(crate) mod spares;
mod terms;

pub use self::lease::Lease;
pub(crate) use self::{
    address::{Address, Kind, Stored},
    ceiling::CeilingRecord,
    era::Era,
    fence::{DEFAULT_REACH_MS, FenceRecord, LAG_MS},
    losses::Losses,
    owner::OwnerRecord,
    quiet::QuietRecord,
    reserved::{DatabaseRecord, NameRecord, Progress},
    restore::{RestoreRecord, ResumedRecord},
    sighting::Sighting,
    spares::SparesRecord,
    terms::TermsRecord,
};
