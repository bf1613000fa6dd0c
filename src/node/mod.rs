//! Who may use which node. docs/design-nodes.md explains it.
//!
//! The [`host`] guard keeps the generators on one machine apart. A [`lease`] keeps those of one store
//! apart, and a [`reserved`] node is taken out of leasing for good. Both go by the [`ledger`].
#![cfg(feature = "std")]

pub(crate) mod host;
pub(crate) mod lease;
pub(crate) mod ledger;
pub(crate) mod reserved;
