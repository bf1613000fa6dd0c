//! Whatever the clock does, IDs are distinct, in order, on their node and true in time.
#![no_main]

use std::{
    collections::HashSet,
    time::{Duration, UNIX_EPOCH},
};

use arbitrary::Arbitrary;
use rimeid::{Clock, Generator, Id, ManualClock, Rollback};
use rimeid_fuzz::Spec;

#[derive(Arbitrary, Debug)]
enum Action {
    Step(i16),
    Jump(u64),
    Pass { us: u16 },
    Next,
    TryNext,
    Local,
    Fill(u8),
    TryFill(u8),
}

#[derive(Arbitrary, Debug)]
struct Input {
    spec: Spec,
    node: u64,
    policy: (u8, u16),
    borrow_ms: u8,
    spread: bool,
    actions: Vec<Action>,
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    let Spec { layout, epoch_ms, tick_ms, .. } = input.spec;
    let node = input.node & layout.max_node();
    let bound = Duration::from_millis(input.policy.1.into());
    let rollback = [Rollback::Extend(bound), Rollback::Wait(bound), Rollback::Reject]
        [usize::from(input.policy.0 % 3)];
    let clock = ManualClock::new(epoch_ms);
    let now_ms = || clock.now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let builder = Generator::builder(layout).node(node).clock(clock.clone()).rollback(rollback);
    let builder = builder.borrow(Duration::from_millis(input.borrow_ms.into()));
    // Some layouts cannot be spread.
    let spread = input.spread.then(|| builder.clone().spread().build().ok()).flatten();
    let Some(ids) = spread.or_else(|| builder.build().ok()) else {
        let is_in_seconds = matches!(epoch_ms.to_string().len(), 9 | 10);
        return assert!(is_in_seconds || now_ms() < epoch_ms);
    };
    let max_lead_ms = u64::from(input.borrow_ms)
        + if rollback == Rollback::Extend(bound) { u64::from(input.policy.1) + tick_ms } else { 0 };

    let mut local = ids.local();
    let mut seen = HashSet::new();
    let mut last = [None; 2];
    for action in &input.actions {
        let before_ms = now_ms();
        let mut batch = Vec::new();
        match *action {
            Action::Step(ms) => clock.set(before_ms.saturating_add_signed(ms.into())),
            Action::Jump(unix_ms) => clock.set(unix_ms),
            Action::Pass { us } => clock.advance(Duration::from_micros(us.into())),
            Action::Next => batch.extend(ids.next_id()),
            Action::TryNext => batch.extend(ids.try_next_id()),
            Action::Local => batch.extend(local.next_id()),
            Action::Fill(len) | Action::TryFill(len) => {
                batch.resize(len.into(), Id::default());
                let written = match action {
                    Action::Fill(_) => ids.fill(&mut batch).map(|()| len.into()),
                    _ => ids.try_fill(&mut batch),
                };
                batch.truncate(written.unwrap_or_else(|error| error.written()));
            }
        }
        for id in batch {
            assert!(seen.insert(id), "repeated");
            assert!(
                last[usize::from(matches!(action, Action::Local))].replace(id) < Some(id),
                "out of order"
            );
            let parts = layout.decode(id).unwrap();
            assert_eq!(layout.compose(parts.unix_ms(), node, parts.seq()), Ok(id));
            assert!(parts.unix_ms() + tick_ms > before_ms, "stale");
            assert!(parts.unix_ms() <= now_ms() + max_lead_ms, "too far ahead");
        }
    }
});
