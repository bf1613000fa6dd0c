//! Real primaries that fail over to replicas which have missed a claim.
//!
//! `RIMEID_TEST_FAIL_OVERS` is how many fail-overs the run makes on each kind of server.

use std::sync::{Arc, Mutex, MutexGuard};

use crate::cluster::Server;
use crate::fleet::{Fleet, repeats, total};
use crate::support::{stores::Proxy, *};
use rimeid::{Builder, ErrorKind, Generator, Layout, Rollback, Store, store::Backend};

macro_rules! on_own_servers {
    ($($test:ident),*) => {
        on_own_servers!(@ postgres "postgres" $($test),*);
        on_own_servers!(@ mariadb "mysql" $($test),*);
    };
    (@ $module:ident $kind:literal $($test:ident),*) => {
        mod $module {$(
            #[test]
            #[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
            fn $test() { super::$test(&mut super::Cluster::new($kind)) }
        )*}
    };
}

on_own_servers!(
    nothing_repeats_across_fail_overs,
    without_the_fence_a_fail_over_repeats_ids,
    a_holder_goes_on_and_a_newcomer_is_told_why_it_waits,
    a_first_use_and_a_restart_cause_no_wait
);

on_own_servers!(@ redis "redis" nothing_repeats_across_fail_overs, without_the_fence_a_fail_over_repeats_ids);

/// A primary behind a proxy, which stands for the address that a fail-over moves.
struct Cluster {
    primary: Server,
    proxy: Arc<Proxy>,
    url: String,
    layout: OwnEpoch,
    _one_at_a_time: MutexGuard<'static, ()>,
}

impl Cluster {
    fn new(kind: &'static str) -> Self {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let turn = ONE_AT_A_TIME.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let primary = Server::primary(kind);
        let (proxy, url) = Proxy::start(&primary.url());
        Self {
            primary,
            proxy,
            url,
            layout: OwnEpoch::new("time:41,node:5,seq:7"),
            _one_at_a_time: turn,
        }
    }

    /// Fails over to a replica that lacks all that `lost` writes.
    fn fail_over<T>(&mut self, lost: impl FnOnce() -> T) -> T {
        let replica = self.primary.replica();
        assert!(
            Store::open(&replica.url())
                .unwrap()
                .incarnation()
                .unwrap_err()
                .to_string()
                .contains("connect to the primary")
        );
        replica.lag();
        let value = lost();
        self.primary.kill();
        replica.promote();
        self.proxy.redirect(replica.port);
        self.primary = replica;
        value
    }

    fn builder(&self, horizon_ms: u64) -> Builder {
        let builder =
            Generator::builder(*self.layout).nodes(0..=2).store(&self.url).horizon(ms(horizon_ms));
        builder.max_skew(ms(500)).rollback(Rollback::Extend(ms(100)))
    }
}

/// Gives how many IDs there were, and how many of them repeated.
fn run(cluster: &mut Cluster, kind: &str, fail_overs: usize) -> (u64, u64) {
    let mut fleet = Fleet::new(kind, &cluster.url, "fleet", 0);
    fleet.add_and_wait();
    for round in 0..fail_overs {
        cluster.fail_over(|| {
            fleet.add_and_wait();
            // This one cannot write its claim again, and goes on with its grant when it wakes.
            if round % 2 == 1 {
                fleet.workers.rotate_right(1);
                fleet.signal("-STOP", 1);
            }
        });
        let newcomer = fleet.add(0.0);
        std::thread::sleep(ms(300));
        fleet.signal("-CONT", 1);
        fleet.wait_for(&newcomer);
        fleet.workers.drain(..fleet.workers.len() - 2);
    }
    fleet.wait_for_more();
    let ids = fleet.finish();
    (total(&ids), repeats(ids))
}

fn nothing_repeats_across_fail_overs(cluster: &mut Cluster) {
    let fail_overs =
        std::env::var("RIMEID_TEST_FAIL_OVERS").map_or(2, |count| count.parse().unwrap());
    let (ids, repeated) = run(cluster, "fenced", fail_overs);
    println!("{ids} IDs across {fail_overs} fail-overs");
    assert_eq!(repeated, 0);
}

fn without_the_fence_a_fail_over_repeats_ids(cluster: &mut Cluster) {
    let store = rimeid::store::StoreOptions::new().fence(false).open(&cluster.url).unwrap();
    let builder = cluster.builder(60_000).store(store).isolated();
    let _first = builder.clone().node(0).build().unwrap();
    let builder = builder.node(1);
    let forgotten = cluster.fail_over(|| builder.clone().build().unwrap());
    let newcomer = eventually("the new primary", || builder.clone().build().ok());
    let both = (0..100).flat_map(|_| [batch(&forgotten, 10), batch(&newcomer, 10)].concat());
    assert!(repeats(both.map(|id| id.get()..id.get() + 1).collect()) > 0);
}

fn a_holder_goes_on_and_a_newcomer_is_told_why_it_waits(cluster: &mut Cluster) {
    let (theirs, ours) = (Events::default(), Events::default());
    let builder = cluster.builder(12_000);
    let first = builder.clone().node(0).build().unwrap();
    let forgotten =
        cluster.fail_over(|| builder.clone().node(1).on_event(theirs.handler()).build().unwrap());
    let store = Store::open(&cluster.url).unwrap();
    let found = store.namespace("default").unwrap().unwrap();
    assert_eq!((found.leases.len(), found.unseen_fail_over), (1, true));

    let builder = cluster.builder(12_000).on_event(ours.handler());
    let error = builder.clone().claim_timeout(ms(0)).build().unwrap_err();
    assert!(
        error.kind() == ErrorKind::NoFreeNode && error.to_string().contains("failed over"),
        "{error}"
    );
    let newcomer = std::thread::spawn(|| builder.build().unwrap());
    eventually("the quiet period to end", || {
        assert!(first.next_id().is_ok() && forgotten.next_id().is_ok(), "a gap");
        newcomer.is_finished().then_some(())
    });
    assert_eq!(
        [&first, &forgotten, &newcomer.join().unwrap()].map(|ids| ids.status().node),
        [0, 1, 2]
    );
    assert!(!theirs.texts().concat().contains("lost"), "{:?}", theirs.texts());
    assert!(
        ours.texts()[0].starts_with("waiting for up to") && ours.texts()[0].contains("failed over")
    );
    assert!(store.namespace("default").unwrap().unwrap().quiet_until_unix_ms.is_some());
}

fn a_first_use_and_a_restart_cause_no_wait(cluster: &mut Cluster) {
    let _first = cluster.builder(60_000).node(0).claim_timeout(ms(0)).build().unwrap();
    cluster.primary.kill();
    // With a time-out of its own, `build` waits for a store that is still starting.
    let (events, builder) = (Events::default(), cluster.builder(60_000).claim_timeout(ms(50_000)));
    let builder = builder.on_event(events.handler());
    let second = std::thread::spawn(|| builder.build().unwrap());
    assert!(eventually("an event", || events.texts().pop()).starts_with("waiting for up to 4"));
    cluster.primary.start(&[]);
    assert_ne!(second.join().unwrap().status().node, 0);
    let found = Store::open(&cluster.url).unwrap().namespace("default").unwrap().unwrap();
    assert_eq!((found.quiet_until_unix_ms, found.reach.is_some()), (None, true));
}

/// The one member comes back under another `server_id`, which is all that tells two members apart.
#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn a_galera_cluster_is_one_incarnation_whichever_member_answers() {
    let mut member = Server::empty("mysql");
    let options = |port: u16, server_id: u32| {
        let all = format!(
            "--wsrep-on=ON --wsrep-provider=/usr/lib/galera/libgalera_smm.so --binlog-format=ROW \
             --wsrep-node-address=127.0.0.1 --wsrep-cluster-address=gcomm:// --wsrep-sst-method=skip \
             --wsrep-provider-options=gmcast.listen_addr=tcp://127.0.0.1:{};gcache.size=4M --server-id={server_id}",
            port + 1
        );
        Vec::from_iter(all.split(' ').map(str::to_owned))
    };
    member.install_mariadb();
    let mut held = Vec::new();
    for server_id in [1, 2] {
        member.start(&options(member.port, server_id));
        eventually("the cluster", || {
            member.sql("SHOW STATUS LIKE 'wsrep_ready'").ends_with("ON").then_some(())
        });
        member.sql("CREATE DATABASE IF NOT EXISTS ids");
        assert_eq!(member.sql("SELECT @@server_id"), server_id.to_string());
        held.push(
            Generator::builder(Layout::JS)
                .isolated()
                .store(member.url())
                .claim_timeout(ms(0))
                .build()
                .unwrap(),
        );
        member.shut_down();
    }
    assert_ne!(held[0].status().node, held[1].status().node);
}
