//! PostgreSQL and MySQL: one back end, and a [`Dialect`](dialect::Dialect) for each.
//!
//! Every write is sent whole, and commits without another word from us. So a process that is
//! stopped holds no row lock on the server.

mod authority;
mod backend;
mod check;
mod counters;
mod dialect;
#[cfg(feature = "mysql-own-tls")]
pub(super) mod mysql;
mod pool;
#[cfg(feature = "postgres-own-tls")]
pub(super) mod postgres;
mod records;
mod resend;
mod url;
