//! Input that decodes, but may not be what it seems.

use rimeid::Layout;

use crate::{Ran, User, feed, inspect::ID, support::T0};

fn inspect(layout: &str, ids: impl IntoIterator<Item = impl ToString>) -> Ran {
    let lines: Vec<_> = ids.into_iter().map(|id| id.to_string()).collect();
    let ran = feed(
        &mut User::new().command(&format!("inspect --json --layout {layout}")),
        lines.join("\n").as_bytes(),
    );
    assert_eq!(ran.out.lines().count(), lines.len());
    assert_eq!(ran.status, i32::from(ran.err.starts_with("error")));
    ran
}

/// IDs as a busy service, a quiet one and one batch make them.
fn sound_lists(layout: Layout, len: u64, random: &mut fastrand::Rng) -> [Vec<u64>; 3] {
    let mut id = |seqs| {
        layout
            .compose(T0 - random.u64(..10_000_000_000), random.u64(..32), random.u64(..seqs))
            .unwrap()
            .get()
    };
    let first = id(1);
    [
        (0..len).map(|_| id(4096)).collect(),
        (0..len).map(|_| id(3)).collect(),
        (first..first + len).collect(),
    ]
}

#[test]
fn ids_that_javascript_has_rounded_are_noticed_in_a_list_of_eight() {
    let random = &mut fastrand::Rng::with_seed(3);
    for (name, layout) in [("twitter", Layout::TWITTER), ("default", Layout::DEFAULT)] {
        for len in [8, 8, 8, 5000] {
            for list in &sound_lists(layout, len, random)[..2] {
                let error = inspect(name, list.iter().map(|&id| id as f64)).err;
                assert!(
                    error.starts_with("error")
                        && error.contains("rounded by JavaScript")
                        && error.lines().count() == 1,
                    "{list:?}"
                );
                let cut = inspect(name, list.iter().map(|&id| id / 10_000 * 10_000)).err;
                assert!(cut.contains("as a spreadsheet does") && cut.lines().count() == 1, "{cut}");
            }
        }
    }
}

#[test]
fn sound_lists_raise_no_alarm() {
    let random = &mut fastrand::Rng::with_seed(4);
    for (name, layout) in
        [("twitter", Layout::TWITTER), ("discord", Layout::DISCORD), ("default", Layout::DEFAULT)]
    {
        for len in [8, 8, 30, 30, 300, 20_000] {
            sound_lists(layout, len, random)
                .into_iter()
                .for_each(|list| drop(inspect(name, list).quiet()));
        }
    }
    // One ID that looks rounded by chance, as a log would repeat it.
    let log = [[1_724_551_110_457_708_500; 500], [1_724_551_110_457_708_501_u64; 500]].concat();
    inspect("twitter", log).quiet();
}

#[test]
fn an_epoch_in_seconds_is_doubted_and_a_time_in_seconds_refused() {
    let user = User::new();
    for args in ["layout default --epoch 1401277473", "inspect --layout twitter,epoch=1401277473 7"]
    {
        let ran = user.run(args);
        let is_doubted =
            ran.err.contains("is in seconds") && ran.err.contains("write 1401277473000");
        assert!(ran.status == 0 && !ran.out.is_empty() && is_doubted, "{ran:?}");
    }
    user.fails("range --layout mastodon 1401277473", "write 1401277473000");
    user.out("layout default --epoch 1401277473000");
    user.out("range --layout mastodon 0");
}

#[test]
fn an_id_can_be_seen_under_every_preset() {
    let out = User::new().out(&format!("inspect --all-layouts <@{ID}>"));
    assert_eq!(out.lines().count(), 1 + Layout::presets().count());
    assert!(
        out.contains("  discord    2016-04-30T11:18:25.796Z  worker=1 process=0 seq=7\n"),
        "{out}"
    );
    assert!(
        out.contains("  js         does not fit in 53 bits\n") && out.contains("(in the future)"),
        "{out}"
    );
    let json = User::new().out(&format!("inspect --all-layouts --json {ID}"));
    assert!(
        json.contains(&crate::inspect::JSON.replacen('{', r#"{"layout":"discord","#, 1)),
        "{json}"
    );
}
