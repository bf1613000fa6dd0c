//! `rimeid sql`: fills in `install.sql` for one layout and one node.

use std::io::Write;

use rimeid::{BareGenerator, Layout, Role};

use crate::{
    args::Sql,
    output::{Out, Result},
    reserve, time,
};

/// The counter keeps 22 bits for a count. At least three quarters of them must stay unused.
const MAX_SEQ_BITS: u32 = 20;
/// The counter has 41 bits for its ticks. They start in 2020, whatever the layout's epoch is.
const ORIGIN_MS: i128 = 1_577_836_800_000;
const COUNTER_TICKS: i128 = 1 << 41;
const MAX_LEAD_MS: i128 = 10_000;
const MARK_EVERY_MS: i128 = 100;
const JUST_USED_MS: i128 = 10;

pub fn run(args: &Sql, out: &mut Out) -> Result {
    let config = args.node.add_to(args.store.config_with(args.namespace.as_ref())?)?;
    let name = args.name.as_deref().unwrap_or("postgres");
    let script = if config.get("store").is_some() {
        let (layout, reserved) = reserve::reserve(config, name, check)?;
        script(&layout, reserved.node, reserved.since_unix_ms, name)?
    } else {
        let (Some(node), None, None, None) =
            (config.node()?, &args.name, config.get("namespace"), config.get("nodes"))
        else {
            return Err("give the --store that your generators use, or only a --node that none of them can have".into());
        };
        let layout = config.layout()?;
        check(&layout)?;
        // This refuses a node that does not fit, and an epoch in seconds.
        BareGenerator::new(layout, node)?;
        script(&layout, node, 0, name)?
    };
    Ok(out.write_all(script.as_bytes())?)
}

fn check(layout: &Layout) -> Result {
    let problem = if layout.fields()[0].role() != Role::Time {
        "time is not its highest field, so the IDs of a time are not one range"
    } else if layout.max_seq() >> MAX_SEQ_BITS > 0 {
        "its seq has more than 20 bits"
    } else if layout.tick().as_millis() > 1000 {
        "its tick is longer than a second"
    } else if last_unix_ms(layout) < time::now_ms() {
        "it has no more IDs that fit a bigint"
    } else {
        return Ok(());
    };
    Err(format!("the function cannot serve the layout {layout}: {problem}").into())
}

/// The last time whose IDs are positive as a `bigint`.
fn last_unix_ms(layout: &Layout) -> u64 {
    let span_ms = layout.end_unix_ms() - layout.epoch_unix_ms();
    layout.epoch_unix_ms() + (span_ms >> layout.bits().saturating_sub(63)) - 1
}

/// The function uses only the ticks after `since_ms`.
fn script(layout: &Layout, node: u64, since_ms: u64, name: &str) -> Result<String> {
    let field =
        |role| layout.fields().iter().find(|it| it.role() == role).expect("every layout has it");
    let time = field(Role::Time);
    let seq = field(Role::Seq);
    let epoch_ms = i128::from(layout.epoch_unix_ms());
    let tick_ms = i128::try_from(layout.tick().as_millis())?;
    let origin_tick = (ORIGIN_MS - epoch_ms).div_euclid(tick_ms);
    let origin_ms = epoch_ms + origin_tick * tick_ms;
    let counter_tick = |unix_ms: u64| (i128::from(unix_ms) - origin_ms).div_euclid(tick_ms);
    let numbers = [
        ("node", node.into()),
        ("node_bits", layout.compose(layout.epoch_unix_ms(), node, 0)?.get().into()),
        ("epoch_ms", epoch_ms),
        ("tick_ms", tick_ms),
        ("max_tick", (1 << time.bits()) - 1),
        ("time_shift", time.shift().into()),
        ("time_unit", 1 << time.shift()),
        ("seq_shift", seq.shift().into()),
        ("max_seq", layout.max_seq().into()),
        ("origin_ms", origin_ms),
        ("origin_tick", origin_tick),
        ("first_tick", (counter_tick(since_ms) + 1).max(-origin_tick).max(1)),
        ("last_tick", counter_tick(last_unix_ms(layout)).min(COUNTER_TICKS - 2)),
        ("max_lead", MAX_LEAD_MS / tick_ms),
        ("just_used", JUST_USED_MS / tick_ms),
        ("mark_every", MARK_EVERY_MS / tick_ms),
    ];
    let texts = [("layout", layout.canonical().to_string()), ("name", name.to_owned())];
    let values = numbers.map(|(name, number)| (name, number.to_string())).into_iter().chain(texts);
    let template = include_str!("install.sql").to_owned();
    Ok(values.fold(template, |sql, (name, value)| sql.replace(&format!("{{{name}}}"), &value)))
}
