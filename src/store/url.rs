//! From a URL to a back end.

use std::time::Duration;

use super::{
    Store,
    file::{self, Files},
    options::StoreOptions,
    warnings::Warnings,
};
use crate::value::error::Error;

const FILE_HORIZON: Duration = Duration::from_secs(5);

impl Store {
    /// The store at this URL, with the default [`StoreOptions`].
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) if the URL is malformed or needs a feature that
    /// is off.
    pub fn open(url: &str) -> Result<Self, Error> {
        StoreOptions::new().open(url)
    }
}

impl StoreOptions {
    /// The store at this URL. [`Store`] lists the forms.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) if the URL is malformed, is a relative path,
    /// needs a feature that is off, or has a parameter for security that is not supported. The message
    /// never repeats the URL. Other unknown parameters give [`warnings`](Store::warnings).
    pub fn open(&self, url: &str) -> Result<Store, Error> {
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        let is_sql = ["postgres", "postgresql", "mysql", "mariadb"].contains(&scheme);
        if self.segment_table.is_some() && !is_sql {
            return Err(Error::config(
                "a segment table is named, so the store must be postgres:// or mysql://",
            ));
        }
        if scheme == "file" {
            let root = file::location::find(rest)?;
            let label = format!("file:{}", root.display());
            let files = Files { root, create: self.create };
            return Ok(self.store(files, label, FILE_HORIZON, Warnings::default()));
        }
        let (feature, rest) = match (scheme, rest.strip_prefix("//")) {
            ("postgres" | "postgresql", Some(rest)) => ("postgres", rest),
            ("mysql" | "mariadb", Some(rest)) => ("mysql", rest),
            ("zk", Some(rest)) => ("zookeeper", rest),
            ("k8s", Some(rest)) => ("k8s", rest),
            ("redis" | "rediss", Some(rest)) => ("redis", rest),
            _ if scheme.starts_with("redis")
                && ["sentinel", "cluster"].iter().any(|it| scheme.contains(it)) =>
            {
                return Err(Error::config(
                    "Sentinel and Cluster are not supported; give redis:// and an address that follows the primary",
                ));
            }
            _ if url.starts_with(['/', '~', '.']) => {
                return Err(Error::config("a folder is a store only with file: before its path"));
            }
            _ => {
                return Err(Error::config(
                    "a store's URL starts with file:, postgres://, mysql://, zk://, k8s:// or redis://, and has no jdbc: before that, and no +driver in it",
                ));
            }
        };
        // A raw `/`, `?` or `#` in a password would turn parts of it into a host or a database,
        // which messages show.
        if feature != "k8s"
            && rest.split_once(['/', '?', '#']).is_some_and(|(_, tail)| tail.contains('@'))
        {
            return Err(Error::config(
                "the store's URL has an @ after its host; percent-encode / ? # and @ in the password",
            ));
        }
        match feature {
            #[cfg(feature = "postgres-own-tls")]
            "postgres" => super::sql::postgres::open(self, url),
            #[cfg(feature = "mysql-own-tls")]
            "mysql" => super::sql::mysql::open(self, url),
            #[cfg(feature = "zookeeper")]
            "zookeeper" => super::zookeeper::open(self, rest),
            #[cfg(feature = "k8s-openapi-0_29")]
            "k8s" => super::k8s::open(self, rest),
            #[cfg(feature = "redis")]
            "redis" => super::redis::open(self, url),
            _ => Err(Error::config(format_args!("{scheme}:// needs rimeid's feature `{feature}`"))),
        }
    }
}

macro_rules! from_url {
    ($($text:ty),*) => {$(
        impl TryFrom<$text> for Store {
            type Error = Error;

            fn try_from(url: $text) -> Result<Self, Error> {
                Self::open(url.as_ref())
            }
        }
    )*};
}

from_url!(&str, &String, String);
