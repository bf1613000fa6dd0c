//! Where leases and segment counters are kept, and how to add a store of your own.
#![cfg(feature = "std")]

mod backend;
pub(crate) mod codec;
mod counter;
pub(crate) mod database;
pub(crate) mod era;
mod file;
mod finding;
mod glance;
mod handle;
mod incarnation;
#[cfg(any(
    feature = "postgres-own-tls",
    feature = "mysql-own-tls",
    feature = "zookeeper",
    feature = "redis",
    feature = "k8s-openapi-0_29"
))]
mod io;
#[cfg(feature = "k8s-openapi-0_29")]
mod k8s;
pub(crate) mod names;
mod options;
pub(crate) mod records;
#[cfg(feature = "redis")]
mod redis;
pub(crate) mod snapshot;
#[cfg(any(feature = "postgres-own-tls", feature = "mysql-own-tls"))]
mod sql;
mod told;
mod tried;
mod uninherited;
mod url;
mod warnings;
#[cfg(feature = "zookeeper")]
mod zookeeper;

pub use self::{
    backend::{Backend, Record},
    counter::{Counter, Reservation},
    finding::{Finding, Severity},
    handle::Store,
    incarnation::Incarnation,
    options::StoreOptions,
};
pub(crate) use self::{
    counter::{MAX_COUNTER, USUAL_SEGMENT_TABLE},
    glance::Glance,
    told::Told,
    tried::Tried,
};
// This is only its public path. The tests themselves build generators, so they are further up.
#[cfg(feature = "conformance")]
#[doc(inline)]
pub use crate::setup::conformance;
