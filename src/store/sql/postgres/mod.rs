//! Opening a store on PostgreSQL.

mod check;
mod function;
mod hosts;
mod replication;
mod session;
mod statements;
mod tls;

use std::env;

use sqlx::{ConnectOptions, postgres::PgConnectOptions};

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
        "statement-cache-capacity",
        "host",
        "hostaddr",
        "port",
        "dbname",
        "user",
        "password",
        "application_name",
        "options",
    ],
    modes: ["disable", "prefer", "require", "verify-ca", "verify-full"],
    ssl_true: Tls::VerifyHost,
    variables: Some(["PGSSLMODE", "PGSSLROOTCERT"]),
};

pub(in crate::store) fn open(options: &StoreOptions, url: &str) -> Result<Store, Error> {
    let warnings = Warnings::default();
    let mut all = Vec::new();
    let mut last = None;
    for url in hosts::one_url_each(url, &warnings)? {
        let checked = last.insert(url::check(&url, &SPELLING, &warnings)?);
        let mut connect = PgConnectOptions::from_url(&checked.url).map_err(bad_url)?;
        if checked.ca.is_none() && env::var("PGSSLROOTCERT").is_ok_and(|ca| ca == "system") {
            // sqlx would take `system` in PGSSLROOTCERT for the name of a file.
            connect = connect.ssl_root_cert_from_pem(Vec::new());
        }
        all.push(connect);
    }
    store(options, last, warnings, move || all.clone())
}

fn store(
    options: &StoreOptions,
    url: Option<Checked>,
    warnings: Warnings,
    connect: impl Fn() -> Vec<PgConnectOptions> + Send + Sync + 'static,
) -> Result<Store, Error> {
    let all = connect();
    let database = all.first().and_then(PgConnectOptions::get_database).unwrap_or_default();
    let addresses = Vec::from_iter(all.iter().map(hosts::address)).join(",");
    let label = format!("postgres://{addresses}/{database}");
    super::backend::store::<Session>(options, label, url, warnings, connect)
}

#[cfg(feature = "sqlx-core-0_9")]
impl StoreOptions {
    /// A store in the database of the application's pool. `Store::try_from(&pool)` does the same
    /// with the default options.
    ///
    /// The store opens a few connections of its own, with the pool's connect options as they
    /// are at that moment. So a full pool or a blocked runtime cannot hold up a renewal. The pool's
    /// `after_connect` hook does not run; set a `search_path` in the connect options instead.
    ///
    /// # Errors
    ///
    /// [`System`](crate::ErrorKind::System) if the store's runtime cannot be set up.
    pub fn postgres_pool(&self, pool: &sqlx::PgPool) -> Result<Store, Error> {
        let pool = pool.clone();
        store(self, None, Warnings::default(), move || {
            vec![PgConnectOptions::clone(&pool.connect_options())]
        })
    }
}

#[cfg(feature = "sqlx-core-0_9")]
impl TryFrom<&sqlx::PgPool> for Store {
    type Error = Error;

    fn try_from(pool: &sqlx::PgPool) -> Result<Self, Error> {
        StoreOptions::new().postgres_pool(pool)
    }
}
