//! Opening a store on MySQL or MariaDB.

mod check;
mod replication;
mod session;
mod statements;
mod tls;

use sqlx::{ConnectOptions, mysql::MySqlConnectOptions};

use self::session::Session;
use super::{
    dialect::bad_url,
    url::{self, Checked, Spelling, Tls},
};
use crate::{
    store::{Store, StoreOptions, warnings::Warnings},
    value::error::Error,
};

const SPELLING: Spelling = Spelling {
    parameters: &[
        "ssl-cert",
        "ssl-key",
        "tls-sni-servername",
        "statement-cache-capacity",
        "charset",
        "collation",
        "socket",
        "timezone",
        "time-zone",
    ],
    modes: ["disabled", "preferred", "required", "verify_ca", "verify_identity"],
    ssl_true: Tls::Required,
    variables: None,
};

pub(in crate::store) fn open(options: &StoreOptions, url: &str) -> Result<Store, Error> {
    let warnings = Warnings::default();
    let checked = url::check(url, &SPELLING, &warnings)?;
    let connect = MySqlConnectOptions::from_url(&checked.url).map_err(bad_url)?;
    store(options, Some(checked), warnings, move || connect.clone())
}

fn store(
    options: &StoreOptions,
    url: Option<Checked>,
    warnings: Warnings,
    connect: impl Fn() -> MySqlConnectOptions + Send + Sync + 'static,
) -> Result<Store, Error> {
    let to = connect();
    let database = to.get_database().unwrap_or_default();
    let label = format!("mysql://{}:{}/{database}", to.get_host(), to.get_port());
    super::backend::store::<Session>(options, label, url, warnings, connect)
}

#[cfg(feature = "sqlx-core-0_9")]
impl StoreOptions {
    /// A store in the database of the application's pool. `Store::try_from(&pool)` does the same
    /// with the default options.
    ///
    /// The store opens a few connections of its own, with the pool's connect options as they
    /// are at that moment. So a full pool or a blocked runtime cannot hold up a renewal. The pool's
    /// `after_connect` hook does not run.
    ///
    /// # Errors
    ///
    /// [`System`](crate::ErrorKind::System) if the store's runtime cannot be set up.
    pub fn mysql_pool(&self, pool: &sqlx::MySqlPool) -> Result<Store, Error> {
        let pool = pool.clone();
        store(self, None, Warnings::default(), move || {
            MySqlConnectOptions::clone(&pool.connect_options())
        })
    }
}

#[cfg(feature = "sqlx-core-0_9")]
impl TryFrom<&sqlx::MySqlPool> for Store {
    type Error = Error;

    fn try_from(pool: &sqlx::MySqlPool) -> Result<Self, Error> {
        StoreOptions::new().mysql_pool(pool)
    }
}
