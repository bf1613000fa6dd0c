//! A segment's switch between ranges, against callers and the fetcher.

use std::{cell::Cell, sync::Arc};

use loom::thread::spawn;

use super::{assert_distinct, assert_increasing, models};
use crate::{generator::backoff::Backoff, ranges::Ranges, sys::sync::BEFORE_CAS};

models! {
    racing_into_the_spare, 4, SplitCas => "repeated";
    no_value_from_the_gap, 4, RelaxedLoads => "not ours";
    a_late_switch_skips_no_range, 3;
    no_attempt_on_the_gap, 3, RelaxedLoads => "not ours";
    no_attempt_on_the_gap_during_a_switch, 2;
    a_late_switch_against_a_separate_fetcher, 2;
    an_empty_segment_asks_for_a_range, 4;
}

/// What `Segment::try_next_id` does.
fn next(ranges: &Ranges) -> Option<u64> {
    ranges
        .take_quickly()
        .map_or_else(|backoff| ranges.take(1, backoff, || ()).map(|range| range.start), Some)
}

fn calls(ranges: &Ranges, count: usize) -> Vec<u64> {
    let values: Vec<_> = (0..count).filter_map(|_| next(ranges)).collect();
    assert_increasing(&values);
    values
}

/// The range 10..`end`, with 10 taken.
fn started(end: u64) -> Arc<Ranges> {
    let ranges = Arc::<Ranges>::default();
    ranges.put_spare(10..end);
    assert_eq!(next(&ranges), Some(10));
    assert!(ranges.wants_spare());
    ranges
}

fn racing_into_the_spare() {
    let ranges = started(12);
    ranges.put_spare(20..30);
    let theirs = ranges.clone();
    let other = spawn(move || calls(&theirs, 2));
    let mut values =
        [ranges.take(2, Backoff::default(), || ()).unwrap().collect(), other.join().unwrap()]
            .concat();
    assert_distinct(values.clone());
    values.sort_unstable();
    assert_eq!(values, [11, 20, 21, 22][..values.len().max(3)]);
}

fn no_value_from_the_gap() {
    let ranges = started(11);
    let callers = [ranges.clone(), ranges.clone()].map(|ranges| spawn(move || calls(&ranges, 1)));
    ranges.put_spare(20..40);
    let values: Vec<_> = callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect();
    assert!(values.iter().all(|value| (20..22).contains(value)), "{values:?} are not ours");
    assert_distinct(values);
}

/// Fails if a caller even tries for values between the ranges 10..12 and 20..40.
fn forbid_the_gap() {
    BEFORE_CAS.set(|from, to| assert!(to <= 12 || from >= 20, "{from}..{to} is not ours"));
}

/// One caller switches to the spare while another arrives, by the fast path or the slow one.
fn no_attempt_on_the_gap() {
    forbid_the_gap();
    let ranges = started(12);
    ranges.put_spare(20..40);
    let theirs = ranges.clone();
    let other = spawn(move || calls(&theirs, 1));
    assert_distinct([calls(&ranges, 2), other.join().unwrap()].concat());
}

/// One caller is paused in the switch, a second moves the mark, and a third relies on that mark.
fn no_attempt_on_the_gap_during_a_switch() {
    forbid_the_gap();
    let ranges = started(12);
    assert_eq!(next(&ranges), Some(11));
    ranges.put_spare(20..40);
    let second = ranges.clone();
    let third = ranges.clone();
    let second = spawn(move || calls(&second, 1));
    let third = spawn(move || Vec::from_iter(third.take_quickly().ok()));
    assert_distinct([calls(&ranges, 1), second.join().unwrap(), third.join().unwrap()].concat());
}

/// As below, but the fetcher learns of the switch only through the mark.
fn a_late_switch_against_a_separate_fetcher() {
    let ranges = started(11);
    ranges.put_spare(11..14);
    let slow = ranges.clone();
    let fetcher = ranges.clone();
    let slow = spawn(move || calls(&slow, 1));
    let fetcher = spawn(move || fetcher.wants_spare().then(|| fetcher.put_spare(20..21)));
    let mine = calls(&ranges, 1);
    let expected = &[11, 12, 13, 20][..3 + usize::from(fetcher.join().unwrap().is_some())];
    let mut values = [mine, slow.join().unwrap(), calls(&ranges, 3)].concat();
    values.sort_unstable();
    assert_eq!(values, expected);
}

/// The ranges touch, and the fetcher brings a third while a slow caller is still switching.
fn a_late_switch_skips_no_range() {
    let ranges = started(11);
    ranges.put_spare(11..14);
    let theirs = ranges.clone();
    let slow = spawn(move || calls(&theirs, 1));
    let mine = calls(&ranges, 1);
    let mut expected = vec![11, 12, 13];
    if ranges.wants_spare() {
        ranges.put_spare(20..21);
        expected.push(20);
    }
    let mut values = [mine, slow.join().unwrap(), calls(&ranges, 3)].concat();
    values.sort_unstable();
    assert_eq!(values, expected);
}

fn an_empty_segment_asks_for_a_range() {
    let ranges = Arc::<Ranges>::default();
    ranges.put_spare(10..30);
    let drain = |ranges: Arc<Ranges>| {
        move || {
            let asked = Cell::new(0);
            ranges.take(10, Backoff::default(), || asked.set(1)).unwrap();
            asked.get()
        }
    };
    let other = spawn(drain(ranges.clone()));
    assert_eq!(drain(ranges.clone())() + other.join().unwrap(), 1);
    assert!(ranges.wants_spare() && next(&ranges).is_none());
}
