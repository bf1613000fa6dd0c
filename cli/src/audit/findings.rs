//! What a list of IDs shows, from one sort and two passes.

use std::collections::BTreeMap;

use rimeid::{Id, Role};
use serde::Serialize;

use crate::input::Decoder;

/// The most bars in the chart.
const BARS: u64 = 60;
const DAY_MS: u64 = 86_400_000;
/// The lengths of a bar that are under a day: milliseconds, then seconds, minutes and hours.
const ROUND_LENGTHS: [(u64, &[u64]); 4] = [
    (1, &[1, 2, 5, 10, 20, 50, 100, 200, 500]),
    (1000, &[1, 2, 5, 10, 15, 30]),
    (60_000, &[1, 2, 5, 10, 15, 30]),
    (3_600_000, &[1, 2, 3, 6, 12]),
];
/// How many repeated IDs are given as examples.
const EXAMPLES: usize = 10;
const USUAL_SHARDS: [u32; 8] = [2, 4, 8, 10, 16, 64, 100, 1024];
/// Each of those divides this, so one count for each remainder serves them all.
const USUAL_MODULUS: u32 = 25_600;

pub struct Findings {
    pub decoder: Decoder,
    /// Every ID, repeats included.
    pub all: Span,
    /// Each copy of an ID after its first.
    pub repeats: Span,
    pub future: Span,
    /// The numbers that hold no time. They are on no node and in no bar of the chart.
    pub no_time: NoTime,
    pub unreadable: u64,
    /// Whether the IDs seem to have lost their last digits, which makes different ones equal.
    pub look_rounded: bool,
    /// The lowest IDs that repeat, each with its number of copies.
    pub examples: Vec<(Id, u64)>,
    pub nodes: BTreeMap<u64, Node>,
    pub shards: Vec<Shards>,
    /// `None` if no ID has a time.
    pub rate: Option<Rate>,
}

/// A number of IDs, with the first and the last of their times.
#[derive(Clone, Copy)]
pub struct Span {
    pub count: u64,
    /// It is greater than `last_ms` while none of the IDs has a time.
    pub first_ms: u64,
    pub last_ms: u64,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct NoTime {
    pub count: u64,
    pub repeats: u64,
}

#[derive(Default)]
pub struct Node {
    pub count: u64,
    pub repeats: Span,
    /// The tick with the most different IDs.
    pub busiest: Span,
    present_tick: Span,
}

/// How `id % count` would share the IDs out.
pub struct Shards {
    pub count: u32,
    pub empty: usize,
    /// The fullest shard, as a multiple of an even share.
    pub fullest: f64,
}

/// The IDs and the repeats in each of some equal stretches of time.
pub struct Rate {
    pub start_ms: u64,
    pub bar_ms: u64,
    pub ids: Vec<u64>,
    pub repeats: Vec<u64>,
}

impl Default for Span {
    fn default() -> Self {
        Self { count: 0, first_ms: u64::MAX, last_ms: 0 }
    }
}

impl Span {
    pub fn times(&self) -> Option<(u64, u64)> {
        (self.first_ms <= self.last_ms).then_some((self.first_ms, self.last_ms))
    }

    #[inline]
    fn add(&mut self, unix_ms: u64, count: u64) {
        if count > 0 {
            let first_ms = self.first_ms.min(unix_ms);
            *self =
                Self { count: self.count + count, first_ms, last_ms: self.last_ms.max(unix_ms) };
        }
    }
}

impl Findings {
    /// `ids` must all fit the layout.
    pub fn new(ids: &mut [u64], decoder: &Decoder, shards: Option<u32>, future_ms: u64) -> Self {
        let layout = &decoder.layout;
        // Without its tags, each node's IDs are in order of time, wherever the tags stand.
        let tags = layout.fields().iter().filter(|field| field.role() == Role::Tag);
        match tags.map(|tag| (u64::MAX >> (64 - tag.bits())) << tag.shift()).sum::<u64>() {
            0 => ids.sort_unstable(),
            tag_mask => ids.sort_unstable_by_key(|&id| (id & !tag_mask, id)),
        }

        let (mut repeats, mut future, mut past) = <(Span, Span, Span)>::default();
        let mut nodes = BTreeMap::<u64, Node>::new();
        let mut examples = Vec::new();
        let modulus = shards.unwrap_or(USUAL_MODULUS);
        let mut remainders = vec![0_u64; modulus as usize];
        let mut no_time = NoTime::default();
        for same in ids.chunk_by(u64::eq) {
            let id = same[0];
            let copies = same.len() as u64;
            if copies > 1 && examples.len() < EXAMPLES {
                examples.push((Id::new(id), copies));
            }
            remainders[usize::try_from(id % u64::from(modulus)).unwrap_or(0)] += copies;
            let Some(parts) = decoder.parts(Id::new(id)) else {
                no_time.count += copies;
                no_time.repeats += copies - 1;
                continue;
            };
            let unix_ms = parts.unix_ms();
            let node = parts.node();
            repeats.add(unix_ms, copies - 1);
            if unix_ms >= future_ms { &mut future } else { &mut past }.add(unix_ms, copies);
            nodes.entry(node).or_default().add(unix_ms, copies);
        }
        let all = Span {
            count: ids.len() as u64,
            first_ms: past.first_ms.min(future.first_ms),
            last_ms: past.last_ms.max(future.last_ms),
        };
        repeats.count += no_time.repeats;

        let moduli = shards.map_or(USUAL_SHARDS.to_vec(), |count| vec![count]);
        let shards =
            moduli.into_iter().map(|count| Shards::new(count, &remainders, all.count)).collect();
        // One wild time in the future would squeeze all the rest into one bar.
        let charted = if past.count > 0 { past } else { future };
        let rate = (charted.count > 0).then(|| Rate::new(ids, decoder, charted));
        Self {
            decoder: *decoder,
            all,
            repeats,
            future,
            no_time,
            unreadable: 0,
            look_rounded: false,
            examples,
            nodes,
            shards,
            rate,
        }
    }
}

impl Node {
    #[inline]
    fn add(&mut self, unix_ms: u64, copies: u64) {
        self.count += copies;
        self.repeats.add(unix_ms, copies - 1);
        if self.present_tick.last_ms != unix_ms {
            self.present_tick = Span::default();
        }
        self.present_tick.add(unix_ms, 1);
        if self.present_tick.count > self.busiest.count {
            self.busiest = self.present_tick;
        }
    }
}

impl Shards {
    fn new(count: u32, remainders: &[u64], total: u64) -> Self {
        let size =
            |shard: usize| remainders.iter().skip(shard).step_by(count as usize).sum::<u64>();
        let sizes: Vec<_> = (0..count as usize).map(size).collect();
        let fullest =
            sizes.iter().max().map_or(0.0, |&size| size as f64 * f64::from(count) / total as f64);
        Self { count, empty: sizes.iter().filter(|&&size| size == 0).count(), fullest }
    }
}

impl Rate {
    fn new(sorted: &[u64], decoder: &Decoder, span: Span) -> Self {
        let tick_ms = u64::try_from(decoder.layout.tick().as_millis()).unwrap_or(1);
        let least_ms = (span.last_ms - span.first_ms) / BARS + 1;
        let mut lengths = ROUND_LENGTHS
            .iter()
            .flat_map(|(unit, counts)| counts.iter().map(move |count| count * unit));
        let round_ms =
            lengths.find(|&ms| ms >= least_ms).unwrap_or(least_ms.next_multiple_of(DAY_MS));
        // A bar has whole ticks, or some bars would have one tick more than others.
        let start_ms = span.first_ms;
        let bar_ms = round_ms.next_multiple_of(tick_ms);
        let bar = |unix_ms: u64| usize::try_from((unix_ms - start_ms) / bar_ms).unwrap_or(0);
        let [mut ids, mut repeats] = [(); 2].map(|()| vec![0; bar(span.last_ms) + 1]);
        let mut previous = None;
        for &id in sorted {
            let Some(unix_ms) = decoder.parts(Id::new(id)).map(|parts| parts.unix_ms()) else {
                continue;
            };
            if unix_ms <= span.last_ms {
                let at = bar(unix_ms);
                ids[at] += 1;
                repeats[at] += u64::from(previous.replace(id) == Some(id));
            }
        }
        Self { start_ms, bar_ms, ids, repeats }
    }
}
