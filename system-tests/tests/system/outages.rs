//! Servers that refuse, hang and crash.

use std::{net::TcpListener, sync::atomic::Ordering::SeqCst};

use rimeid::{
    ErrorKind, Generator, Layout, Segment,
    store::{Backend, StoreOptions},
};

use crate::support::{stores::Site, *};

crate::on_servers!([postgres mysql zookeeper k8s redis]
    a_server_that_hangs_or_hangs_up_gives_an_error_and_then_recovers,
    a_store_can_be_dropped_as_its_thread_ends,
    building_closing_and_dropping_work_inside_any_runtime,
);

mod refused {
    use super::a_refused_connection_is_named;

    crate::on_servers!([postgres mysql zookeeper redis] a_refused_connection_is_named);
}

mod idle {
    use super::*;

    crate::on_servers!([postgres mysql] a_connection_that_was_dropped_in_silence_is_replaced);

    fn a_connection_that_was_dropped_in_silence_is_replaced(site: &Site) {
        let (proxy, url) = site.proxy();
        let store = StoreOptions::new().timeout(ms(10_000)).open(&url).unwrap();
        on_threads(4, |_| store.now().unwrap());
        proxy.forget_connections();
        // No connection is used once it is a second old.
        std::thread::sleep(ms(1100));
        assert!(store.now().unwrap().is_some());
    }
}

fn a_server_that_hangs_or_hangs_up_gives_an_error_and_then_recovers(site: &Site) {
    let (proxy, url) = site.proxy();
    let store =
        StoreOptions::new().timeout(ms(1500)).fence(site.kind != "redis").open(&url).unwrap();
    let layout = OwnEpoch::like(Layout::JS);
    let builder = Generator::builder(*layout).store(&store).namespace(&site.name);
    let ids = builder.clone().horizon(ms(500)).build().unwrap();
    for fault in [&proxy.swallow, &proxy.cut] {
        fault.store(true, SeqCst);
        let segment =
            (site.kind != "redis").then(|| Segment::builder(&store, &site.name).create(1).build());
        for error in [builder.clone().build().unwrap_err()]
            .into_iter()
            .chain(segment.map(Result::unwrap_err))
        {
            let label = if site.kind == "k8s" { "k8s://ids: " } else { "://127.0.0.1:" };
            assert!(
                error.kind() == ErrorKind::Store && error.to_string().contains(label),
                "{error}"
            );
        }
        eventually("the lease to end", || ids.next_id().err().and(ids.status().store_error));
        fault.store(false, SeqCst);
        eventually("recovery", || ids.next_id().ok());
    }
}

fn a_refused_connection_is_named(site: &Site) {
    // The port of a connection of our own: reserved for us, and nobody listens on it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let closed = holder.local_addr().unwrap();
    let scheme = site.url.split(':').next().unwrap();
    let user = if scheme == "zk" { "" } else { "user:s3cret@" };
    let error = Generator::builder(Layout::JS)
        .store(format!("{scheme}://{user}{closed}/1"))
        .build()
        .unwrap_err();
    let message = error.to_string();
    assert!(message.starts_with(&format!("{scheme}://{closed}/1: ")), "{message}");
    assert!(message.contains("refused") || message.contains("cannot connect"), "{message}");
}

fn building_closing_and_dropping_work_inside_any_runtime(site: &Site) {
    use tokio::runtime::Builder;

    for mut runtime in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        runtime.build().unwrap().block_on(async {
            let build = || {
                Generator::builder(Layout::JS)
                    .isolated()
                    .store(site.open())
                    .namespace(&site.name)
                    .build()
                    .unwrap()
            };
            let closed = build();
            let dropped = build();
            assert_ne!(closed.next_id().unwrap(), dropped.next_id().unwrap());
            closed.close().unwrap();
            drop(dropped);
            assert!(site.open().leases(&site.name).unwrap().iter().all(|lease| lease.released));
            assert!(site.open().now().unwrap().is_some());
            let segment = Segment::builder(site.open(), &site.name).create(1).build();
            assert_eq!(segment.is_ok_and(|it| it.next_id().is_ok()), site.kind != "redis");
        });
    }
}

fn a_store_can_be_dropped_as_its_thread_ends(site: &Site) {
    thread_local!(static STORE: std::cell::OnceCell<rimeid::Store> = const { std::cell::OnceCell::new() });
    // tokio's thread-local state comes later than ours here, and so goes first.
    on_threads(1, |_| {
        STORE.with(|store| assert!(store.get_or_init(|| site.open()).now().unwrap().is_some()))
    });
}
