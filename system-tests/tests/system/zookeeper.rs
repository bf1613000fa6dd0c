//! What is particular to ZooKeeper.

use std::sync::atomic::Ordering::SeqCst;

use rimeid::{
    Store,
    store::{Backend, StoreOptions},
};
use zookeeper_client::{Acls, Client, CreateMode};

use crate::{
    sql_stores::use_both,
    support::{stores::Site, *},
};

crate::on_servers!([zookeeper]
    it_works_under_a_parent_that_is_read_only,
    reading_creates_nothing,
    a_silence_within_the_time_out_is_waited_out,
);

fn with_client<T>(site: &Site, work: impl AsyncFnOnce(Client) -> T) -> T {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async {
        work(Client::connect(site.url.split('/').nth(2).unwrap()).await.unwrap()).await
    })
}

fn open(site: &Site, path: &str) -> Store {
    Store::open(&format!("zk://{}{path}", site.url.split('/').nth(2).unwrap())).unwrap()
}

fn it_works_under_a_parent_that_is_read_only(site: &Site) {
    let parent = format!("/{}", site.name);
    let root = format!("/{}/ids", site.name);
    with_client(site, async |client| {
        client.mkdir(&root, &CreateMode::Persistent.with_acls(Acls::anyone_all())).await.unwrap();
        client.set_acl(&parent, &Acls::anyone_read(), None).await.unwrap();
    });
    assert_eq!(use_both(&open(site, &root)).unwrap().1, 1);
}

fn reading_creates_nothing(site: &Site) {
    let root = format!("/{}", site.name);
    let store = open(site, &root);
    assert!(store.namespaces().unwrap().is_empty() && store.counters().unwrap().is_empty());
    assert!(store.check().unwrap().iter().any(|it| it.message.contains("does not exist")));
    assert!(with_client(site, async |client| client.check_stat(&root).await.unwrap().is_none()));
}

/// The server allows sessions of 10 s at most, so the client gives up on a connection after 4 s.
fn a_silence_within_the_time_out_is_waited_out(site: &Site) {
    let (proxy, url) = site.proxy();
    let store = StoreOptions::new().timeout(ms(30_000)).open(&url).unwrap();
    store.now().unwrap();
    proxy.swallow.store(true, SeqCst);
    let reader = std::thread::spawn(move || store.now());
    std::thread::sleep(ms(6000));
    proxy.swallow.store(false, SeqCst);
    assert!(reader.join().unwrap().unwrap().is_some());
}
