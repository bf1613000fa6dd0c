//! A generator's options, and putting one together from them.

use std::{fmt, sync::Arc, time::Duration};

use crate::{
    generator::{
        Generator,
        clock::{
            Clock, SystemClock, counter::CpuCounter, interface::Kind, source::Source,
            ticker::Ticker,
        },
        engine::{Engine, SharedState, Slot, share},
        observer::{Handler, Observer},
        state::{Grant, Rules, State, Word},
    },
    node::{
        host::{FixedNode, isolated_word},
        lease::{
            keeper::Keeper,
            terms::{LeaseOptions, Terms},
        },
    },
    store::Store,
    sys,
    value::{
        error::{Error, ErrorKind, GenerateError},
        event::Event,
        layout::Layout,
        rollback::Rollback,
        text::switch,
        time::millis,
    },
};

/// The options of a [`Generator`], from [`Generator::builder`].
///
/// ```
/// use rimeid::{Generator, Layout, Rollback};
/// use std::time::Duration;
///
/// let ids = Generator::builder(Layout::WIDE)
///     .node(3)
///     .rollback(Rollback::Wait(Duration::from_millis(5)))
///     .on_event(|event| eprintln!("rimeid: {event}"))
///     .ticker()
///     .build()?;
/// assert_eq!(Layout::WIDE.decode(ids.next_id()?)?.node(), 3);
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "a builder does nothing until `build` is called"]
pub struct Builder {
    pub(super) layout: Layout,
    node: Option<u64>,
    rules: Rules,
    shards: Option<u64>,
    per_thread: bool,
    ticker: bool,
    isolated: bool,
    /// `None` for the default, which is the system's clock with the CPU's counter.
    clock: Option<Arc<dyn Clock>>,
    handler: Option<Handler>,
    pub(super) store: Option<Result<Store, Error>>,
    pub(super) lease: LeaseOptions,
}

impl Generator {
    /// A generator on a fixed node, with the default options. No other machine may use that node.
    ///
    /// # Errors
    ///
    /// If the node does not fit the layout, or another process on this host is using it.
    /// [`Builder::build`] lists the rest.
    pub fn new(layout: Layout, node: u64) -> Result<Self, Error> {
        Self::builder(layout).node(node).build()
    }

    /// Starts on a generator with options. It needs a node, a store, or both.
    pub fn builder(layout: Layout) -> Builder {
        Builder {
            layout,
            node: None,
            rules: Rules::new(layout.shape),
            shards: None,
            per_thread: false,
            ticker: false,
            isolated: false,
            clock: None,
            handler: None,
            store: None,
            lease: LeaseOptions::default(),
        }
    }
}

impl Builder {
    /// Uses this node. With a store as well, this is the node to lease.
    ///
    /// [`Layout::node`] makes the number from named fields.
    pub fn node(mut self, node: u64) -> Self {
        self.node = Some(node);
        self
    }

    /// Says that these IDs need not differ from any other generator's, as in a test.
    ///
    /// The generator then neither guards its node on this host nor heeds others' guards, and its
    /// namespace may lease the same nodes as another. Leases within one namespace still never repeat.
    /// `RIMEID_ISOLATED=true` in the environment does this for every generator of the process.
    ///
    /// ```
    /// use rimeid::{Generator, Layout};
    ///
    /// // Tests that run as parallel processes can all use node 1.
    /// let ids = Generator::builder(Layout::DEFAULT).node(1).isolated().build()?;
    /// assert_eq!(ids.status().node, 1);
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn isolated(mut self) -> Self {
        self.isolated = true;
        self
    }

    /// Says what to do when the wall clock goes back. The default is to extend by up to 10 s.
    pub fn rollback(mut self, rollback: Rollback) -> Self {
        self.rules.rollback = rollback;
        self
    }

    /// Lets a burst run ahead of the clock by up to `max`, in whole ticks, before it waits.
    ///
    /// Generators with the same layout and fixed node share the lead, so give them the same `max`:
    /// one with less finds its ticks full, and can time out.
    ///
    /// ```
    /// use rimeid::{Generator, Id, Layout, ManualClock};
    /// use std::time::Duration;
    ///
    /// let ids = Generator::builder(Layout::DEFAULT)
    ///     .node(1)
    ///     .clock(ManualClock::new(1_700_000_000_000))
    ///     .borrow(Duration::from_millis(2))
    ///     .build()?;
    /// assert_eq!(ids.try_fill(&mut vec![Id::default(); 20_000])?, 3 * 4096);
    /// assert_eq!(ids.status().lead, Duration::from_millis(2));
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn borrow(mut self, max: Duration) -> Self {
        self.rules.borrow_ticks = millis(max) / self.layout.shape.tick_ms;
        self
    }

    /// Starts each tick at a varying seq, so that `id % n` shards evenly at low traffic.
    ///
    /// The start lies in the lowest quarter of the seqs, and is 0 after a tick that was more than
    /// half used, so no capacity is lost under load. For powers of two this works up to that
    /// quarter (1,024 by default). `build` fails if the layout's seq cannot vary even the lowest bit.
    pub fn spread(mut self) -> Self {
        self.rules.spread = true;
        self
    }

    /// [`spread`](Self::spread), with a check that `id % shards` will be even on this layout.
    ///
    /// If it will not, `build` fails and says why.
    ///
    /// ```
    /// use rimeid::{Generator, Layout};
    ///
    /// assert!(Generator::builder(Layout::DEFAULT).node(1).spread_over(64).build().is_ok());
    /// // Sonyflake has the machine below the seq, so `id % 64` depends on the machine alone.
    /// assert!(Generator::builder(Layout::SONYFLAKE).node(1).spread_over(64).build().is_err());
    /// ```
    pub fn spread_over(mut self, shards: u64) -> Self {
        self.shards = Some(shards);
        self.spread()
    }

    /// Serves each thread from a block of IDs of its own, so that threads do not slow each other.
    ///
    /// This gives the speed of a [`Local`](crate::Local) through the ordinary shared handle, for
    /// async tasks and thread pools. IDs are as unique and as true in time as without it, but they
    /// increase for each thread only. So a task that moves to another thread may get a lesser ID
    /// than before.
    ///
    /// Up to 16 such generators can exist at once at full speed. With more, a thread that
    /// alternates between two of them may get no more than the usual speed.
    ///
    /// ```
    /// use rimeid::{Generator, Layout};
    ///
    /// let ids = Generator::builder(Layout::DEFAULT).node(3).per_thread().build()?;
    /// std::thread::scope(|scope| {
    ///     for _ in 0..4 {
    ///         scope.spawn(|| assert!(ids.next_id().unwrap() < ids.next_id().unwrap()));
    ///     }
    /// });
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn per_thread(mut self) -> Self {
        self.per_thread = true;
        self
    }

    /// Takes the time from a background thread instead of the CPU's counter.
    ///
    /// Calls get cheaper, but the thread wakes every millisecond while IDs are being made, so this
    /// pays above about a million IDs a second. While the thread gets no CPU, IDs carry the time
    /// of its last run. A process has one such thread, parked when it is not needed.
    pub fn ticker(mut self) -> Self {
        self.ticker = true;
        self
    }

    /// Uses [`SystemClock`], a [`ManualClock`](crate::ManualClock) or a [`Clock`] of your own.
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.clock = Some(Arc::new(clock));
        self
    }

    /// Calls `handler` with each [`Event`]. With neither a handler nor a `tracing` subscriber, alarms
    /// and warnings are printed on standard error.
    ///
    /// A rollback is reported inside the call that noticed it, so keep the handler short. The other
    /// events come in order on a thread of their own, and cannot hold up a renewal. A panic in the
    /// handler is caught.
    pub fn on_event(mut self, handler: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.handler = Some(Arc::new(handler));
        self
    }

    /// Builds the generator.
    ///
    /// A generator on a fixed node starts above the current tick, and above the last ID that the node
    /// has made on this host. If ticks are 10 ms or shorter, this waits for the next one. If a lease
    /// in this process has picked that node, this waits about a second for it to move to another. If the
    /// node's last process was killed just now, this waits for up to 5 s.
    ///
    /// # Errors
    ///
    /// If there is neither a node nor a store, an option is out of bounds, the epoch is in seconds,
    /// or the clock is before the epoch or past the layout's end. On `wasm32-unknown-unknown`, unless
    /// it has a [`clock`](Self::clock) of yours and no store. On a fixed node, also:
    ///
    /// | Kind | When |
    /// |---|---|
    /// | [`NoFreeNode`](crate::ErrorKind::NoFreeNode) | Another process on this host is using the node, or a lease in this one that cannot move |
    /// | [`ClockBehind`](crate::ErrorKind::ClockBehind) | The node's last ID on this host is further ahead of the clock than the rollback policy allows |
    /// | [`System`](crate::ErrorKind::System) | The node cannot be guarded on this host, as when neither `/var/tmp` nor `/dev/shm` can be written |
    ///
    /// With a store:
    ///
    /// | Kind | When |
    /// |---|---|
    /// | [`Store`](crate::ErrorKind::Store) | The store is down, hung or refusing |
    /// | [`NoFreeNode`](crate::ErrorKind::NoFreeNode) | No node came free, or a quiet period did not end, within the claim time-out. Or the nodes belong to other namespaces |
    /// | [`ClockSkew`](crate::ErrorKind::ClockSkew) | This host's clock is far from the store's |
    /// | [`NamespaceMismatch`](crate::ErrorKind::NamespaceMismatch) | The namespace has another layout or other nodes |
    /// | [`BadRecord`](crate::ErrorKind::BadRecord) | A record is damaged, or from a newer format |
    pub fn build(mut self) -> Result<Generator, Error> {
        let node_bits = self.node.map(|node| self.layout.node_bits(node)).transpose()?;
        self.check_shards()?;
        self.isolated |= isolated_by_env()?;
        let uses_counter = self.clock.is_none();
        let generator = match (self.store.take().transpose()?, node_bits) {
            (Some(store), _) => self.leased(store),
            (None, _) if self.lease != LeaseOptions::default() => {
                Err(Error::config("the options of a lease were set, but no .store(..)"))
            }
            (None, Some(node_bits)) => self.fixed(node_bits),
            (None, None) => Err(Error::config(
                "a generator needs a node: give one with .node(n), or lease one with .store(..)",
            )),
        }?;
        // Where threads are limited, those that the node needs come first.
        if uses_counter {
            CpuCounter::calibrate_soon();
        }
        generator.engine.wait_for_first_tick();
        Ok(generator)
    }

    /// The terms on which a node is reserved, and whether their range of nodes was given.
    pub(crate) fn into_reservation_terms(self) -> Result<(Terms, bool), Error> {
        let store = self
            .store
            .ok_or_else(|| Error::config("a node is reserved in a store, and none is set"))??;
        let has_range = self.lease.nodes.is_some();
        let isolated = self.isolated || isolated_by_env()?;
        let terms = self.lease.into_terms(store, self.layout, self.node, &self.rules, isolated)?;
        Ok((terms, has_range))
    }

    fn fixed(mut self, node_bits: u64) -> Result<Generator, Error> {
        self.layout.check_epoch()?;
        let shape = self.layout.shape;
        let (source, tick) = self.source()?;
        if !source.is_real_time() {
            let word = match source.is_manual() {
                true => Word(node_bits),
                false => Word::used_up(&shape, node_bits, tick),
            };
            let state = share(State::new(&shape, word, Grant::UNLIMITED));
            return Ok(Generator::on(Arc::new(self.engine(state, source, false)), None));
        }
        self.rules.overflow_mask = shape.widest(node_bits).time_mask & !shape.time_mask;
        if self.isolated || !sys::HAS_OS {
            let state = isolated_word(&shape, node_bits, tick);
            return Ok(Generator::on(Arc::new(self.engine(state, source, false)), None));
        }
        let make_engine = |state, source| self.engine(state, source, true);
        let on_wait = |limit| {
            let reason = format!(
                "the last process on node {} was killed, and may have made IDs that far ahead",
                shape.node(node_bits)
            );
            Observer::new(self.handler.clone()).raise(&Event::Waiting { reason, limit });
        };
        let node = Arc::new(FixedNode::join(&self.rules, node_bits, source, on_wait, make_engine)?);
        Ok(Generator::on(node.engine.clone(), Some(node)))
    }

    fn leased(self, store: Store) -> Result<Generator, Error> {
        if !sys::HAS_OS {
            let message = "this target has no threads, so it cannot keep a lease; use .node(n)";
            return Err(Error::new(ErrorKind::System, message));
        }
        let lease = self.lease.clone();
        let state = State::unclaimed(&self.layout.shape);
        let terms = lease.into_terms(store, self.layout, self.node, &self.rules, self.isolated)?;
        let engine = Arc::new(self.engine(share(state), self.source()?.0, true));
        let keeper = Keeper::start(terms, engine.clone())?;
        Ok(Generator::on(engine, Some(Arc::new(keeper))))
    }

    fn engine(&self, state: SharedState, source: Source<CpuCounter>, has_thread: bool) -> Engine {
        let observer = Observer::new(self.handler.clone());
        let observer = if has_thread { observer.in_background() } else { observer };
        let slot = self.per_thread.then(Slot::new);
        Engine::new(self.layout, self.rules, state, source, slot, observer)
    }

    /// The source of time, and the tick that it shows now.
    fn source(&self) -> Result<(Source<CpuCounter>, u64), Error> {
        let clock = self.clock.clone().unwrap_or_else(|| Arc::new(SystemClock));
        let is_built_in = clock.kind() == Kind::System;
        if self.ticker && !is_built_in {
            return Err(Error::config(
                "the ticker follows the system clock; drop .ticker() or .clock(..)",
            ));
        }
        if is_built_in && !sys::HAS_OS {
            let message =
                "this target has no clock; give one with .clock(..), or use BareGenerator";
            return Err(Error::new(ErrorKind::System, message));
        }
        let counter = self.clock.is_none().then_some(CpuCounter);
        let ticker = self.ticker.then(Ticker::start).transpose()?;
        let source = Source::new(clock, counter, ticker)?;
        let tick = source.time().tick(&self.layout.shape).map_err(GenerateError::new)?;
        Ok((source, tick))
    }

    /// Any number of shards is an odd number times a power of two. IDs are even modulo an odd
    /// number, because their time keeps changing. Modulo a power of two only their lowest bits
    /// count, so spreading has to vary those.
    fn check_shards(&self) -> Result<(), Error> {
        let Some(shards) = self.shards.or(self.rules.spread.then_some(2)) else { return Ok(()) };
        let shape = &self.layout.shape;
        let power_of_two = shards & shards.wrapping_neg();
        let varied = shape.max_seq() / 4 + 1;
        let problem = if shards == 0 {
            "there must be at least one".to_owned()
        } else if power_of_two > 1 && shape.stride != 1 {
            "seq is not the lowest field; move it there, or spread over an odd number".to_owned()
        } else if power_of_two > varied {
            format!("that is a multiple of {power_of_two}, and the seq covers at most {varied}")
        } else {
            return Ok(());
        };
        Err(Error::config(format_args!("cannot spread IDs over {shards} shards: {problem}")))
    }
}

/// Every builder reads this one variable, so that it also covers tests of code that reads no settings.
fn isolated_by_env() -> Result<bool, Error> {
    let Some(value) = std::env::var_os("RIMEID_ISOLATED").filter(|it| !it.is_empty()) else {
        return Ok(false);
    };
    switch::parse(&value.to_string_lossy()).map_err(|error| {
        Error::caused_by(ErrorKind::InvalidConfig, error).in_context("bad setting RIMEID_ISOLATED")
    })
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("layout", &self.layout)
            .field("node", &self.node)
            .field("rollback", &self.rules.rollback)
            .field("borrow_ticks", &self.rules.borrow_ticks)
            .field("spread", &self.rules.spread)
            .field("per_thread", &self.per_thread)
            .field("ticker", &self.ticker)
            .field("isolated", &self.isolated)
            .field("clock", &self.clock.as_ref().map(|clock| clock.kind()))
            .field("store", &self.store)
            .field("lease", &self.lease)
            .finish_non_exhaustive()
    }
}
