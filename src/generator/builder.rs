use std::{any::Any, fmt, sync::Arc, time::Duration};

use super::{Generator, registry};
use crate::{
    clock::{
        Clock, ManualClock, SystemClock,
        counter::CpuCounter,
        millis,
        source::{Reading, Source},
        ticker::Ticker,
    },
    engine::{
        Engine, pace,
        rollback::Rollback,
        step::Policy,
        word::{SharedWord, Word},
    },
    error::{Error, GenerateError},
    event::Event,
    fork::Process,
    layout::Layout,
    lease::{keeper::Keeper, terms::Wishes},
    observer::{Handler, Observer},
    store::Store,
};

/// `build` waits out the spent first tick if ticks are no longer than this.
const SHORT_TICK: Duration = Duration::from_millis(10);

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
    layout: Layout,
    node: Option<u64>,
    policy: Policy,
    ticker: bool,
    clock: Arc<dyn Clock>,
    clock_kind: ClockKind,
    handler: Option<Handler>,
    pub(super) store: Option<Result<Store, Error>>,
    pub(super) wishes: Wishes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ClockKind {
    Counter,
    System,
    Manual,
    Custom,
}

impl Generator {
    /// Starts on a generator with options. It needs a node, a store, or both.
    pub fn builder(layout: Layout) -> Builder {
        Builder {
            layout,
            node: None,
            policy: Policy::default(),
            ticker: false,
            clock: Arc::new(SystemClock),
            clock_kind: ClockKind::Counter,
            handler: None,
            store: None,
            wishes: Wishes::default(),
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

    /// Says what to do when the wall clock goes back. The default is to extend by up to 10 s.
    pub fn rollback(mut self, rollback: Rollback) -> Self {
        self.policy.rollback = rollback;
        self
    }

    /// Lets a burst run ahead of the clock by up to `max`, in whole ticks, before it waits.
    ///
    /// Without a store, a process that restarts within that lead can repeat IDs. Generators
    /// with the same layout and fixed node share the lead, so give them the same `max`: one with
    /// less finds its ticks full, and can time out.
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
        self.policy.borrow_ticks = millis(max) / self.layout.shape.tick_ms;
        self
    }

    /// Starts each tick at a varying seq, so that `id % n` shards evenly at low traffic.
    ///
    /// The start lies in the lowest quarter of the seqs, and is 0 after a tick that was more than
    /// half used, so no capacity is lost under load. For powers of two this works up to that
    /// quarter (1,024 by default), and needs seq to be the lowest field.
    pub fn spread(mut self) -> Self {
        self.policy.spread = true;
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

    /// Uses [`SystemClock`], a [`ManualClock`] or a [`Clock`] of your own.
    pub fn clock(mut self, clock: impl Clock) -> Self {
        let any: &dyn Any = &clock;
        self.clock_kind = match () {
            () if any.is::<SystemClock>() => ClockKind::System,
            () if any.is::<ManualClock>() => ClockKind::Manual,
            () => ClockKind::Custom,
        };
        self.clock = Arc::new(clock);
        self
    }

    /// Calls `handler` with each [`Event`].
    ///
    /// A rollback is reported inside the call that noticed it, and the other events on the lease's
    /// thread. Both wait for the handler, so keep it short.
    pub fn on_event(mut self, handler: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.handler = Some(Arc::new(handler));
        self
    }

    /// Builds the generator.
    ///
    /// The first generator on a fixed node leaves out the current tick, which a process before it
    /// may have used. If ticks are 10 ms or shorter, this waits for the next one.
    ///
    /// # Errors
    ///
    /// If there is neither a node nor a store, an option is out of bounds, or the clock is before
    /// the layout's epoch or past its end. With a store, also:
    ///
    /// | Kind | When |
    /// |---|---|
    /// | [`Store`](crate::ErrorKind::Store) | The store is down, hung or refusing |
    /// | [`NoFreeNode`](crate::ErrorKind::NoFreeNode) | No node came free within the claim time-out |
    /// | [`ClockSkew`](crate::ErrorKind::ClockSkew) | This host's clock is far from the store's |
    /// | [`NamespaceMismatch`](crate::ErrorKind::NamespaceMismatch) | The namespace has another layout or other nodes |
    /// | [`BadRecord`](crate::ErrorKind::BadRecord) | A record is damaged, or from a newer format |
    pub fn build(mut self) -> Result<Generator, Error> {
        let node_bits = self.node.map(|node| self.layout.node_bits(node)).transpose()?;
        match (self.store.take().transpose()?, node_bits) {
            (Some(store), _) => self.leased(store),
            (None, _) if self.wishes != Wishes::default() => {
                Err(Error::config("the options of a lease were set, but no .store(..)"))
            }
            (None, Some(node_bits)) => self.fixed(node_bits),
            (None, None) => Err(Error::config(
                "a generator needs a node: give one with .node(n), or lease one with .store(..)",
            )),
        }
    }

    fn fixed(self, node_bits: u64) -> Result<Generator, Error> {
        let shape = &self.layout.shape;
        let engine = self.engine(|reading, tick| {
            let word_at =
                |last| Word::shared(shape, last | node_bits, shape.time_mask | node_bits, reading);
            let spent = shape.time_bits(tick) | shape.seq_mask;
            match self.clock_kind {
                ClockKind::Manual => word_at(0),
                ClockKind::Custom => word_at(spent),
                ClockKind::Counter | ClockKind::System => {
                    registry::join(shape, node_bits, || word_at(spent))
                }
            }
        })?;
        Ok(self.finish(engine, None))
    }

    fn leased(self, store: Store) -> Result<Generator, Error> {
        let shape = &self.layout.shape;
        let borrowed = Duration::from_millis(self.policy.borrow_ticks * shape.tick_ms);
        let terms = self.wishes.clone().settle(store, &self.layout, self.node, borrowed)?;
        // Tick 0 is spent and no later one is granted, until a claim is installed.
        let engine = self.engine(|reading, _| Word::shared(shape, shape.seq_mask, 0, reading))?;
        let keeper = Keeper::start(terms, engine.clone())?;
        Ok(self.finish(engine, Some(Arc::new(keeper))))
    }

    fn finish(&self, engine: Arc<Engine>, keeper: Option<Arc<Keeper>>) -> Generator {
        if self.layout.tick() <= SHORT_TICK {
            wait_out_spent_tick(&engine);
        }
        Generator { engine, keeper, on_manual_clock: self.clock_kind == ClockKind::Manual }
    }

    /// `word` is given a reading of the clock, and that reading's tick.
    fn engine(&self, word: impl FnOnce(&Reading, u64) -> SharedWord) -> Result<Arc<Engine>, Error> {
        let source = self.source()?;
        let reading = source.read();
        let (_, tick) = pace::wall(&self.layout.shape, &reading).map_err(GenerateError::new)?;
        let (word, observer) = (word(&reading, tick), Observer::new(self.handler.clone()));
        Ok(Arc::new(Engine::new(self.layout, word, source, self.policy, observer)))
    }

    fn source(&self) -> Result<Source<CpuCounter>, Error> {
        if self.ticker && matches!(self.clock_kind, ClockKind::Manual | ClockKind::Custom) {
            return Err(Error::config(
                "the ticker follows the system clock; drop .ticker() or .clock(..)",
            ));
        }
        let process = Process::current()?;
        Ok(Source {
            clock: self.clock.clone(),
            counter: if self.clock_kind == ClockKind::Counter { CpuCounter::get() } else { None },
            ticker: self.ticker.then(Ticker::start).transpose()?,
            process,
        })
    }
}

fn wait_out_spent_tick(engine: &Engine) {
    // Relaxed: a stale word costs the first call a wait, no more.
    let (shape, last) =
        (engine.shape(), engine.word.last.load(std::sync::atomic::Ordering::Relaxed));
    let left_us =
        pace::start_us(shape, shape.tick(last) + 1).saturating_sub(engine.source.read().unix_us);
    if let Ok(left_us @ 1..) = u64::try_from(left_us)
        && shape.seq(last) == shape.max_seq()
    {
        engine.source.clock.sleep(Duration::from_micros(left_us).min(SHORT_TICK));
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("layout", &self.layout)
            .field("node", &self.node)
            .field("policy", &self.policy)
            .field("ticker", &self.ticker)
            .field("clock", &self.clock_kind)
            .field("store", &self.store)
            .field("lease", &self.wishes)
            .finish_non_exhaustive()
    }
}
