use std::time::Duration;

use crate::segment::sizing::next_step;

#[test]
fn the_step_follows_demand() {
    for (seconds, missed, expected) in [
        (0, 0, 2000),
        (10, 0, 2000),
        (11, 0, 1000),
        (60, 0, 1000),
        (75, 0, 400),
        (86_400, 0, 0),
        (0, 1, 4000),
        (0, 50_000, 100_000),
        (30, 1, 2000),
        (86_400, 1, 2000),
    ] {
        assert_eq!(
            next_step(1000, Duration::from_secs(seconds), missed),
            expected,
            "{seconds} s, {missed} missed"
        );
    }
}
