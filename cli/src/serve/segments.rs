//! One segment for each key that callers use.

use std::{
    sync::{Arc, PoisonError, RwLock, RwLockWriteGuard, atomic::Ordering::Relaxed},
    time::Duration,
};

use rimeid::{Error, ErrorKind, Segment, Store};
use tokio::time::{Instant, sleep, timeout};
use tracing::{error, info};

use super::{
    failure::{Failure, MAX_WAIT},
    key_table::{Entry, KeyTable},
    keys::{Keys, MAX_KEYS},
    metrics::Metrics,
    runs::Runs,
};
use crate::args::serve::Args;

const MAX_KEY_CHARS: usize = 128;
/// A request that waits for longer needs one of its key's places.
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// A key that could not be opened gives its error for this long before it is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// The metrics and the status page show no more keys than this.
pub const MAX_SHOWN: usize = 500;

pub struct Segments {
    pub keys: Keys,
    pub store: Store,
    create: bool,
    is_beside_leaf: bool,
    table: RwLock<KeyTable>,
    began: Instant,
    metrics: Arc<Metrics>,
}

impl Segments {
    pub fn new(store: Store, args: &Args, metrics: Arc<Metrics>) -> Arc<Self> {
        let segments = Arc::new(Self {
            keys: Keys::new(store.clone()),
            store,
            create: args.create_keys,
            is_beside_leaf: args.has_leaf_routes(),
            table: RwLock::default(),
            began: Instant::now(),
            metrics,
        });
        tokio::spawn(segments.clone().drop_idle_keys(args.key_timeout()));
        segments
    }

    /// The key's next values.
    pub async fn take(self: &Arc<Self>, key: &str, count: usize) -> Result<Runs, Failure> {
        let mut values = Runs::default();
        let taken = self.read(|table| {
            let entry = table.entries.get(key)?;
            entry.used_ms.store(self.now_ms(), Relaxed);
            let segment = entry.open_segment()?;
            Some(values.take_if_small(count, |buffer| {
                segment.try_fill(buffer).inspect(|&len| entry.note_taken(&buffer[..len]))
            }))
        });
        if let left @ 1.. = count - taken.unwrap_or(0) {
            // The box keeps the usual path's future small.
            let rest = Box::pin(timeout(MAX_WAIT, self.take_slowly(key, left))).await;
            values.extend(rest.unwrap_or_else(|_| Err(Failure::timed_out()))?);
        }
        Ok(values)
    }

    /// The keys that are being served, in order.
    pub fn open(&self) -> Vec<(String, Segment)> {
        let with_segment = |(key, entry): (&String, &Arc<Entry>)| {
            Some((key.clone(), entry.open_segment()?.clone()))
        };
        let mut open: Vec<_> =
            self.read(|table| table.entries.iter().filter_map(with_segment).collect());
        open.sort_by(|a, b| a.0.cmp(&b.0));
        open
    }

    /// Whether any key can be served without the store.
    pub fn has_values(&self) -> bool {
        let has_some =
            |entry: &Arc<Entry>| entry.open_segment().is_some_and(|it| it.status().left > 0);
        self.read(|table| table.entries.values().any(has_some))
    }

    async fn take_slowly(self: &Arc<Self>, key: &str, count: usize) -> Result<Vec<u64>, Failure> {
        let entry = match self.read(|table| table.entries.get(key).cloned()) {
            Some(entry) => entry,
            None => self.add(key).await?,
        };
        let mut values = std::pin::pin!(async {
            let segment = entry.segment.wait().await.clone()?;
            let _turn = entry.turn.lock().await;
            let mut values = vec![0; count];
            let filled = segment.fill_async(&mut values).await;
            filled.map_err(|error| segment.status().store_error.unwrap_or_else(|| error.into()))?;
            entry.note_taken(&values);
            Ok(values)
        });
        if let Ok(outcome) = timeout(SHORT_WAIT, &mut values).await {
            return outcome;
        }
        let _place = entry.long_waits.try_acquire().map_err(|_| Failure::timed_out())?;
        values.await
    }

    /// Starts to open a key. Nothing is kept for one that the store does not have.
    async fn add(self: &Arc<Self>, key: &str) -> Result<Arc<Entry>, Failure> {
        if key.chars().nth(MAX_KEY_CHARS).is_some()
            || key.contains(char::is_control)
            || key.trim() != key
        {
            let rule = "a key is 1 to 128 characters, with no control character and no space at either end";
            return Err(Failure::bad_request(rule));
        }
        if !self.create && !self.keys.has(key).await? {
            return Err(self.unknown(key).into());
        }
        // A key that has given values must not start again.
        let may_create = self.create && self.read(|table| table.last_value(key)).is_none();
        let is_new = may_create && self.keys.may_lack(key).await?;

        let mut table = self.write();
        if let Some(entry) = table.entries.get(key) {
            return Ok(entry.clone());
        }
        if is_new {
            self.keys.begin_creating(key)?;
        }
        if table.entries.len() >= MAX_KEYS && !table.drop_least_used() {
            self.keys.end_creating(key);
            return Err(Failure::too_many_keys(format_args!("{MAX_KEYS} keys are in use")));
        }
        let entry = Arc::new(Entry::new(self.now_ms()));
        table.entries.insert(key.to_owned(), entry.clone());
        // A key that exists is created too, should a fail-over lose it. Leaf's rows may start at 0.
        let start = match self.keys.known().get(key) {
            Some(Ok(counter)) => counter.next.min(1),
            _ => 1,
        };
        let start = may_create.then_some(start);
        // This is a task of its own, so that it is done once, whatever becomes of the callers.
        tokio::spawn(self.clone().open_key(key.to_owned(), entry.clone(), start));
        Ok(entry)
    }

    fn unknown(&self, key: &str) -> Error {
        let advice = match self.is_beside_leaf {
            true => {
                "if Leaf has it, give this service Leaf's database and --segment-table; if it is new, add its row"
            }
            false => "`rimeid segment KEY --create`, with this service's --store, makes one",
        };
        Error::new(ErrorKind::UnknownKey, format_args!("there is no key {key:?}; {advice}"))
    }

    async fn open_key(self: Arc<Self>, key: String, entry: Arc<Entry>, start: Option<u64>) {
        let mut builder = Segment::builder(&self.store, &key).on_event(self.metrics.on_event());
        if let Some(start) = start {
            builder = builder.create(start);
        }
        let segment = builder.build_async().await;
        self.keys.end_creating(&key);
        let first = segment.as_ref().ok().and_then(|it| Some(it.ranges().first()?.start));
        if let Some((first, last)) = first.zip(self.read(|table| table.last_value(&key)))
            && first <= last
        {
            let message = format!(
                "the counter of {key:?} went back: {first} came after {last}; raise it above every value \
                 in use with `rimeid store raise-counter`, then restart the service"
            );
            error!(kind = "lost_write", "{message}");
            self.metrics.events.get_or_create(&[("kind", "lost_write")]).inc();
            // The entry stays, since asking again would run the counter up through values in use.
            return drop(entry.segment.set(Err(Error::new(ErrorKind::BadRecord, message))));
        }
        let failure = segment.as_ref().err().map(Error::kind);
        let _ = entry.segment.set(segment);
        let Some(kind) = failure else { return info!(key, "serving a key") };
        sleep(RETRY_AFTER).await;
        if kind == ErrorKind::UnknownKey {
            // It has been deleted since the list was read.
            let _ = self.keys.refresh().await;
        }
        self.write().entries.remove(&key);
    }

    async fn drop_idle_keys(self: Arc<Self>, limit: Duration) {
        loop {
            let since_ms = self.now_ms();
            sleep(limit).await;
            self.write().drop_unused(since_ms);
        }
    }

    fn now_ms(&self) -> u64 {
        self.began.elapsed().as_millis().try_into().unwrap_or(u64::MAX)
    }

    fn read<T>(&self, look: impl FnOnce(&KeyTable) -> T) -> T {
        look(&self.table.read().unwrap_or_else(PoisonError::into_inner))
    }

    fn write(&self) -> RwLockWriteGuard<'_, KeyTable> {
        self.table.write().unwrap_or_else(PoisonError::into_inner)
    }
}
