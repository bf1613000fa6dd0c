//! A primary behind an address that a fail-over moves.
#![cfg(target_os = "linux")]

use std::sync::Arc;

use rimeid::{Builder, Generator, Rollback, Store, store::Backend};

use super::{OwnEpoch, ms, servers::Server, stores::Proxy};

/// Makes each function, which takes a [`Cluster`], into a test for each of these kinds of server.
#[macro_export]
macro_rules! on_own_servers {
    ([] $($test:ident),* $(,)?) => {};
    ([$kind:ident $($others:ident)*] $($test:ident),* $(,)?) => {
        mod $kind {$(
            #[test]
            #[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
            fn $test() { super::$test(&mut $crate::support::cluster::Cluster::new(stringify!($kind))) }
        )*}
        $crate::on_own_servers!([$($others)*] $($test),*);
    };
}

pub struct Cluster {
    pub primary: Server,
    pub proxy: Arc<Proxy>,
    /// The address that follows the primary.
    pub url: String,
    layout: OwnEpoch,
}

impl Cluster {
    /// The kind is `postgres`, `mariadb` or `redis`.
    pub fn new(kind: &'static str) -> Self {
        let primary = Server::primary(if kind == "mariadb" { "mysql" } else { kind });
        let (proxy, url) = Proxy::start(&primary.url());
        Self { primary, proxy, url, layout: OwnEpoch::new("time:41,node:5,seq:7") }
    }

    pub fn store(&self) -> Store {
        Store::open(&self.url).unwrap()
    }

    /// Fails over to a replica that lacks all that `lost` writes.
    pub fn fail_over<T>(&mut self, lost: impl FnOnce() -> T) -> T {
        let replica = self.primary.replica();
        let error = Store::open(&replica.url()).unwrap().incarnation().unwrap_err();
        assert!(error.to_string().contains("connect to the primary"), "{error}");
        replica.lag();
        let value = lost();
        self.primary.kill();
        replica.promote();
        self.move_to(replica);
        value
    }

    /// Moves the address, and gives the old primary. Its open connections stay as they are.
    pub fn move_to(&mut self, new: Server) -> Server {
        self.proxy.redirect(new.port);
        std::mem::replace(&mut self.primary, new)
    }

    /// A generator on one of three nodes. Its quiet period is the horizon and about two seconds.
    pub fn builder(&self, horizon_ms: u64) -> Builder {
        let builder =
            Generator::builder(*self.layout).nodes(0..=2).store(&self.url).horizon(ms(horizon_ms));
        builder.max_skew(ms(500)).rollback(Rollback::Extend(ms(100)))
    }
}
