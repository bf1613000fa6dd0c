//! Stores to test on: a folder, the five servers, a proxy in front of those, and back ends that can be
//! made to fail.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    ops::Range,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU16, AtomicU64, Ordering::SeqCst},
    },
    thread,
    time::{Duration, SystemTime},
};

use rimeid::{
    Builder, Error, ErrorKind, Store,
    store::{Backend, Incarnation, Record, Reservation, StoreOptions},
};

/// Makes each function, which takes a [`Site`], into a test for each store.
#[macro_export]
macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {
        mod file {
            $(#[test] fn $test() { super::$test(&$crate::support::stores::Site::file()) })*
        }
        $crate::on_servers!([postgres mysql zookeeper k8s redis] $($test),*);
    };
}

/// Makes each function, which takes a [`Site`], into a test for each of these servers.
#[macro_export]
macro_rules! on_servers {
    ([] $($test:ident),* $(,)?) => {};
    ([$server:ident $($others:ident)*] $($test:ident),* $(,)?) => {
        mod $server {$(
            #[test]
            #[ignore = "needs a server: scripts/servers run cargo test --workspace --all-features -- --ignored"]
            fn $test() { super::$test(&$crate::support::stores::Site::server(stringify!($server))) }
        )*}
        $crate::on_servers!([$($others)*] $($test),*);
    };
}

/// A store, and a name that no other test uses in it.
pub struct Site {
    pub kind: &'static str,
    pub url: String,
    pub name: String,
    pub folder: tempfile::TempDir,
}

impl Site {
    pub fn file() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("file:{}", folder.path().join("store").display());
        Self { kind: "file", url, name: "test".to_owned(), folder }
    }

    pub fn server(kind: &'static str) -> Self {
        let variable = format!("RIMEID_TEST_{}", kind.to_uppercase());
        let url = std::env::var(&variable).unwrap_or_else(|_| panic!("{variable} is not set"));
        Self { kind, url, name: format!("t{:x}", fastrand::u64(..)), ..Self::file() }
    }

    /// On Redis the fence is off, or every new namespace would begin with a quiet period. The tests
    /// of fail-overs and the fault run have it on.
    pub fn open(&self) -> Store {
        StoreOptions::new().fence(self.kind != "redis").open(&self.url).unwrap()
    }

    /// A proxy in front of the server, and the URL that leads through it.
    pub fn proxy(&self) -> (Arc<Proxy>, String) {
        let Some((url, kubeconfig)) = self.url.split_once("kubeconfig=") else {
            return Proxy::start(&self.url);
        };
        let (proxy, text) = Proxy::start(&std::fs::read_to_string(kubeconfig).unwrap());
        let copy = self.folder.path().join("kubeconfig");
        std::fs::write(&copy, text).unwrap();
        (proxy, format!("{url}kubeconfig={}", copy.display()))
    }
}

/// May change a message, given whether it is a reply. `false` closes the connection instead.
type Script = fn(&mut [u8], bool) -> bool;

/// Passes requests on, but can treat the replies badly.
#[derive(Default)]
pub struct Proxy {
    /// Close a connection instead of passing a reply on, and close new ones at once.
    pub cut: AtomicBool,
    /// Drop a reply, and all later ones on its connection.
    pub swallow: AtomicBool,
    /// Connections with a number below this are silent for good, as after a firewall forgot them.
    forgotten: AtomicU64,
    connections: AtomicU64,
    /// How many clients have connected, including those that were closed at once.
    pub attempts: AtomicU64,
    /// How many times a client has sent something and got a reply.
    pub round_trips: AtomicU64,
    is_awaiting_reply: AtomicBool,
    pub script: OnceLock<Script>,
    port: AtomicU16,
}

impl Proxy {
    /// A proxy in front of the server at this URL, and the URL that leads through it.
    pub fn start(url: &str) -> (Arc<Self>, String) {
        let address = &url[url.find("127.0.0.1:").expect("a server on loopback")..];
        let address = address.split(['/', '"']).next().unwrap();
        let proxy = Arc::<Self>::default();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        proxy.redirect(address.rsplit(':').next().unwrap().parse().unwrap());
        let url = url.replace(address, &listener.local_addr().unwrap().to_string());
        let shared = proxy.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                shared.attempts.fetch_add(1, SeqCst);
                if !shared.cut.load(SeqCst)
                    && let Ok(server) = TcpStream::connect(("127.0.0.1", shared.port.load(SeqCst)))
                {
                    let number = shared.connections.fetch_add(1, SeqCst);
                    shared.clone().pump(
                        client.try_clone().unwrap(),
                        server.try_clone().unwrap(),
                        number,
                        false,
                    );
                    shared.clone().pump(server, client, number, true);
                }
            }
        });
        (proxy, url)
    }

    /// Holds each reply back for 5 ms.
    pub fn slow_down(&self) {
        let delay = |_: &mut [u8], is_reply| {
            thread::sleep(super::ms(if is_reply { 5 } else { 0 }));
            true
        };
        self.script.set(delay).unwrap();
    }

    /// Sends new connections to this port.
    pub fn redirect(&self, port: u16) {
        self.port.store(port, SeqCst);
    }

    /// Drops all later replies on the connections that are open now, without closing them.
    pub fn forget_connections(&self) {
        self.forgotten.store(self.connections.load(SeqCst), SeqCst);
    }

    fn pump(self: Arc<Self>, mut from: TcpStream, mut to: TcpStream, number: u64, replies: bool) {
        thread::spawn(move || {
            let mut buffer = [0; 16_384];
            let mut deaf = false;
            let _ = to.set_nodelay(true);
            while let Ok(len @ 1..) = from.read(&mut buffer) {
                if self.is_awaiting_reply.swap(!replies, SeqCst) && replies {
                    self.round_trips.fetch_add(1, SeqCst);
                }
                deaf |=
                    replies && (self.swallow.load(SeqCst) || number < self.forgotten.load(SeqCst));
                if replies && self.cut.load(SeqCst)
                    || self.script.get().is_some_and(|script| !script(&mut buffer[..len], replies))
                    || !deaf && to.write_all(&buffer[..len]).is_err()
                {
                    break;
                }
            }
            let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
        });
    }
}

/// A store's records, behind switches.
pub struct Switches {
    store: Store,
    pub down: AtomicBool,
    /// Calls wait until this is off again.
    pub hung: AtomicBool,
    /// A list has each record twice.
    pub lists_twice: AtomicBool,
    /// This many writes land and report a failure.
    pub lost_replies: AtomicU64,
    /// The next write reports a failure, and lands just before the one after it.
    pub late_write: AtomicBool,
    /// Runs just before the next write.
    pub before_write: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    /// Runs just before every write.
    pub before_each_write: Mutex<Option<Box<dyn FnMut() + Send>>>,
    pub delay_ms: AtomicU64,
    pub calls: AtomicU64,
    pub clock: Mutex<Option<SystemTime>>,
    running: AtomicU64,
    /// The most calls that were ever under way at once.
    pub most_at_once: AtomicU64,
    /// Calls for keys that start with `stuck` wait until this is off again.
    pub stuck_keys: AtomicBool,
    /// The store's incarnation, or 0 for none.
    pub incarnation: AtomicU64,
    /// Whether it says that it may have come back with any data, as Redis does.
    pub may_be_empty: AtomicBool,
}

struct Switched(Arc<Switches>);

pub fn switched(site: &Site, timeout: Duration) -> (Store, Arc<Switches>) {
    let switches = Arc::new(Switches {
        store: site.open(),
        down: false.into(),
        hung: false.into(),
        lists_twice: false.into(),
        lost_replies: 0.into(),
        late_write: false.into(),
        before_write: Mutex::default(),
        before_each_write: Mutex::default(),
        delay_ms: 0.into(),
        calls: 0.into(),
        clock: Mutex::default(),
        running: 0.into(),
        most_at_once: 0.into(),
        stuck_keys: false.into(),
        incarnation: 0.into(),
        may_be_empty: false.into(),
    });
    (
        StoreOptions::new()
            .timeout(timeout)
            .custom_labelled("the store", Switched(switches.clone())),
        switches,
    )
}

impl Switched {
    fn call<T>(&self, call: impl FnOnce(&Store) -> Result<T, Error>) -> Result<T, Error> {
        let switches = &self.0;
        switches.calls.fetch_add(1, SeqCst);
        switches.most_at_once.fetch_max(switches.running.fetch_add(1, SeqCst) + 1, SeqCst);
        thread::sleep(super::ms(switches.delay_ms.load(SeqCst)));
        while switches.hung.load(SeqCst) {
            thread::sleep(super::ms(1));
        }
        let down = switches.down.load(SeqCst);
        let outcome =
            if down { Err(Error::new(ErrorKind::Store, "down")) } else { call(&switches.store) };
        switches.running.fetch_sub(1, SeqCst);
        outcome
    }
}

impl Backend for Switched {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        while key.starts_with("stuck") && self.0.stuck_keys.load(SeqCst) {
            thread::sleep(super::ms(1));
        }
        self.call(|store| store.get(namespace, key))
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        let records = self.call(|store| store.list(namespace))?;
        Ok(vec![records; 1 + usize::from(self.0.lists_twice.load(SeqCst))].concat())
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<&Record>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        if let Some(hook) = self.0.before_write.lock().unwrap().take() {
            hook();
        }
        if let Some(hook) = self.0.before_each_write.lock().unwrap().as_mut() {
            hook();
        }
        if self.0.late_write.swap(false, SeqCst) {
            let store = self.0.store.clone();
            let [namespace, key, value] = [namespace, key, value].map(str::to_owned);
            let expected = expected.cloned();
            let land = move || {
                assert!(
                    store
                        .compare_and_set(&namespace, &key, expected.as_ref(), &value)
                        .unwrap()
                        .is_some()
                )
            };
            *self.0.before_write.lock().unwrap() = Some(Box::new(land));
            return Err(Error::new(ErrorKind::Store, "no reply"));
        }
        let written = self.call(|store| store.compare_and_set(namespace, key, expected, value))?;
        if self.0.lost_replies.load(SeqCst) > 0 {
            self.0.lost_replies.fetch_sub(1, SeqCst);
            return Err(Error::new(ErrorKind::Store, "reply lost"));
        }
        Ok(written)
    }

    fn now(&self) -> Result<Option<SystemTime>, Error> {
        Ok(*self.0.clock.lock().unwrap())
    }

    fn incarnation(&self) -> Result<Option<Incarnation>, Error> {
        let number = self.0.incarnation.load(SeqCst);
        let named = (number > 0).then(|| Incarnation::new(number.to_string()));
        let may_be_empty = self.0.may_be_empty.load(SeqCst);
        Ok(named.map(|it| if may_be_empty { it.maybe_empty(Duration::ZERO) } else { it }))
    }
}

/// Leases these nodes and gives them back unused. In a range of up to three nodes, one that was released
/// is taken before any other, so the test knows which ones its generators get.
pub fn prefer(builder: &Builder, nodes: impl IntoIterator<Item = u64>) {
    nodes.into_iter().for_each(|node| drop(builder.clone().node(node).build().unwrap()));
}

/// Replaces a record, whatever it holds.
pub fn overwrite(store: &Store, namespace: &str, key: &str, value: &str) {
    super::eventually("a write", || {
        store
            .compare_and_set(namespace, key, store.get(namespace, key).unwrap().as_ref(), value)
            .unwrap()
    });
}

/// Changes one field of a record, and gives it a checksum that fits.
pub fn change_field(store: &Store, [namespace, key, name]: [&str; 3], new: impl Fn(u128) -> u128) {
    let old = store.get(namespace, key).unwrap().unwrap().value;
    let change = |field: &str| match field.strip_prefix(&format!("{name}=")) {
        Some(value) => format!("{name}={}", new(value.parse().unwrap())),
        None => field.to_owned(),
    };
    let text = Vec::from_iter(old.rsplit_once(" sum=").unwrap().0.split(' ').map(change)).join(" ");
    let fnv = |sum: u64, byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let sum = text.bytes().fold(0xcbf2_9ce4_8422_2325, fnv);
    overwrite(store, namespace, key, &format!("{text} sum={sum:016x}"));
}

/// Writes the records of a fixture, each of which is a line with its namespace, key and value.
pub fn load(store: &Store, records: &str) {
    for line in records.lines() {
        let [namespace, key, value] = line.split('\t').collect::<Vec<_>>()[..] else { panic!() };
        overwrite(store, namespace, key, value);
    }
}

/// Asserts that a new generator is kept waiting by a quiet period.
#[track_caller]
pub fn assert_quiet(builder: &Builder) {
    let error = builder.clone().claim_timeout(Duration::ZERO).build().unwrap_err();
    assert!(error.to_string().contains("is given out for another"), "{error}");
}

/// Checks a store that was loaded from `tests/fixtures/format-1`, and goes on using it. Its fence must
/// be off, since the clock is set to when the fixture was made.
pub fn assert_opens_format_1(store: &Store) {
    assert_opens_leases_of_format_1(store);
    let segment = rimeid::Segment::new(store, "Orders/EU").unwrap();
    assert_eq!((segment.next_id(), segment.status().step), (Ok(5070), 1000));
}

pub fn assert_opens_leases_of_format_1(store: &Store) {
    const UNTIL_MS: u64 = 1_798_174_465_758;
    let leases = store.leases("default").unwrap();
    let found: Vec<_> = leases
        .iter()
        .map(|it| (it.node, it.until_unix_ms, it.released, it.pid, &*it.host))
        .collect();
    assert_eq!(
        found,
        [(512, 1_798_174_460_753, true, 28_502, "pod-1"), (513, UNTIL_MS, false, 28_504, "pod-1")]
    );

    let builder = rimeid::Generator::builder(rimeid::Layout::TWITTER)
        .store(store)
        .nodes(512..=1023)
        .node(513);
    let ids = builder
        .clock(rimeid::ManualClock::new(UNTIL_MS - 5))
        .max_skew(Duration::MAX)
        .build()
        .unwrap();
    assert_eq!(ids.layout().decode(ids.next_id().unwrap()).unwrap().unix_ms(), UNTIL_MS + 1);
}

/// A store that keeps no records, and answers each reservation with `answer`.
pub fn reserving(answer: impl Fn() -> Range<u64> + Send + Sync + 'static) -> Store {
    StoreOptions::new().custom_labelled("the store", Reserving(answer))
}

struct Reserving<F>(F);

impl<F: Fn() -> Range<u64> + Send + Sync + 'static> Backend for Reserving<F> {
    fn get(&self, _: &str, _: &str) -> Result<Option<Record>, Error> {
        unreachable!("segments only reserve")
    }

    fn list(&self, _: &str) -> Result<Vec<(String, Record)>, Error> {
        unreachable!("segments only reserve")
    }

    fn compare_and_set(
        &self,
        _: &str,
        _: &str,
        _: Option<&Record>,
        _: &str,
    ) -> Result<Option<u64>, Error> {
        unreachable!("segments only reserve")
    }

    fn reserve(&self, _: &str, _: &Reservation) -> Result<Range<u64>, Error> {
        Ok((self.0)())
    }
}

/// Runs kubectl as the administrator of the test cluster, and gives its output.
#[track_caller]
pub fn kubectl(args: &[&str]) -> String {
    let folder = format!("{}/k8s", std::env::var("RIMEID_TEST_SERVERS").unwrap());
    let mut command = std::process::Command::new("kubectl");
    let ran = command
        .current_dir(folder)
        .args(["--kubeconfig=admin", "--cache-dir=cache"])
        .args(args)
        .output()
        .unwrap();
    assert!(ran.status.success(), "{args:?}: {}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}
