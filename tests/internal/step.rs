//! The step, for every input there is on tiny layouts.

use std::time::Duration;

use crate::{
    Layout, Rollback,
    generator::state::{Grant, Now, Rules, Time, Word, mix, step},
    value::{error::Refusal, layout::shape::Shape},
};

const LAYOUTS: [&str; 3] = [
    "time:2,node:1,seq:3,epoch=0",
    "node:1,time:2,seq:3,epoch=0",
    "time:2,seq:2,t:1:tag,node:1,epoch=0",
];

fn all_rules(shape: Shape) -> Vec<Rules> {
    let ms = Duration::from_millis(1);
    let mut all = Vec::new();
    for rollback in [Rollback::Extend(ms), Rollback::Wait(ms), Rollback::Reject] {
        for (borrow_ticks, spread) in [(0, false), (1, false), (0, true), (u64::MAX, true)] {
            all.push(Rules { rollback, borrow_ticks, spread, ..Rules::new(shape) });
        }
    }
    all
}

fn nows() -> Vec<Now> {
    let now = |wall_tick: u64, behind_ms, paced_tick: u64| {
        let [unix_us, paced_us] = [wall_tick, paced_tick].map(|tick| tick.cast_signed() * 1000);
        Now { time: Time { unix_us, monotonic_us: 0 }, wall_tick, behind_ms, paced_us, paced_tick }
    };
    let mut nows = Vec::new();
    for wall in 0..4 {
        nows.push(now(wall, 0, wall));
        for paced in wall..4 {
            nows.extend([1, 2].map(|behind_ms| now(wall, behind_ms, paced)));
        }
    }
    nows
}

/// Searches for the first tick with a free seq, where the step works it out.
fn expected_tick(rules: &Rules, word: u64, grant: u64, now: Now) -> Result<u64, Refusal> {
    let shape = &rules.shape;
    let behind_ms = now.behind_ms;
    match (behind_ms, rules.rollback) {
        (0, _) | (1, Rollback::Extend(_)) => {}
        (1, Rollback::Wait(_)) => return Err(Refusal::CatchingUp { behind_ms }),
        (_, Rollback::Reject) => return Err(Refusal::Behind { behind_ms, allowed_ms: 0 }),
        _ => return Err(Refusal::Behind { behind_ms, allowed_ms: 1 }),
    }
    let last = (shape.tick(word), shape.seq(word));
    let tick = (now.wall_tick..).find(|&tick| (tick, shape.max_seq()) > last).unwrap();
    let no_grant = Refusal::NoGrant { node: shape.node(grant), end_ms: shape.tick(grant) + 1 };
    match tick {
        _ if shape.node(grant) != shape.node(word) => Err(Refusal::Full { wait_us: 1 }),
        _ if last.0 > shape.tick(grant) => Err(no_grant),
        _ if tick == last.0 => Ok(tick),
        _ if tick > now.paced_tick.saturating_add(rules.borrow_ticks) => {
            let by_pace = tick - rules.borrow_ticks - now.paced_tick;
            let by_wall = tick - rules.borrow_ticks - now.wall_tick;
            Err(Refusal::Full {
                wait_us: 1000 * if by_pace < behind_ms { by_pace } else { by_wall },
            })
        }
        4 => Err(Refusal::PastEnd { unix_ms: 4, end_ms: 4 }),
        _ if tick > shape.tick(grant) => Err(no_grant),
        _ => Ok(tick),
    }
}

fn check(rules: &Rules, word: u64, grant: u64, now: Now, count: u64) {
    let shape = &rules.shape;
    let case = (rules, word, grant, now, count);
    let run = step(rules, Word(word), Grant(grant), now, count);
    let expected = expected_tick(rules, word, grant, now);
    assert_eq!(run.map(|run| shape.tick(run.first)), expected, "{case:?}");
    let Ok(run) = run else { return };

    let first = shape.seq(run.first);
    let last = run.last.seq(shape);
    let half = shape.max_seq() / 2;
    if shape.tick(run.first) == shape.tick(word) {
        assert_eq!(first, shape.seq(word) + 1, "{case:?}");
    } else if rules.spread && shape.seq(word) <= half && count <= half {
        assert_eq!(first, mix(run.first & !shape.seq_mask) % (shape.max_seq() / 4 + 1), "{case:?}");
    } else {
        assert_eq!(first, 0, "{case:?}");
    }
    assert!(run.first > word, "{case:?}");
    assert_eq!(run.len, count.min(shape.max_seq() + 1 - first), "{case:?}");
    assert_eq!(last, first + run.len - 1, "{case:?}");
    let base = shape.time_bits(shape.tick(run.first)) | word & shape.node_mask;
    assert_eq!([run.first & !shape.seq_mask, run.last.0 & !shape.seq_mask], [base; 2], "{case:?}");
}

#[test]
fn every_step_takes_the_first_free_ids_that_its_clock_and_grant_allow() {
    let nows = nows();
    for text in LAYOUTS {
        let shape = Layout::parse(text).unwrap().shape;
        let words: Vec<u64> = (0..64).filter(|word| word & shape.tag_mask == 0).collect();
        for rules in all_rules(shape) {
            for &word in &words {
                for &grant in words.iter().filter(|&grant| grant & shape.seq_mask == 0) {
                    for &now in &nows {
                        for count in [1, 2, 3, 4, 8, u64::MAX] {
                            check(&rules, word, grant, now, count);
                        }
                    }
                }
            }
        }
    }
}

/// Users' tests on a manual clock depend on these values, through spreading.
#[test]
fn mix_is_splitmix64() {
    assert_eq!(mix(0x9e37_79b9_7f4a_7c15), 0xe220_a839_7b1d_cdaf);
}
