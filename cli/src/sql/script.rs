//! Puts the script together from its parts, and fills it in.
//!
//! The result has no `%`, `?`, `{`, backslash or `:name`, which drivers would take for parameters or escapes.

use std::ops::RangeInclusive;

use jiff::tz::TimeZone;
use rimeid::{Layout, ReservedNode, Role};

use crate::{input::Decoder, output::Result, time};

/// The counter keeps 22 bits for a count. At least three quarters of them must stay unused.
const MAX_SEQ_BITS: u32 = 20;
/// The counter has 41 bits for its ticks. They start in 2020, whatever the layout's epoch is.
const ORIGIN_MS: i128 = 1_577_836_800_000;
const COUNTER_TICKS: i128 = 1 << 41;
const MAX_LEAD_MS: i128 = 10_000;

/// Each takes the place of its name in `install.sql`.
const PARTS: [(&str, &str); 5] = [
    ("reading", include_str!("reading.sql")),
    ("sequences", include_str!("sequences.sql")),
    ("choosing", include_str!("choosing.sql")),
    ("making", include_str!("making.sql")),
    ("converting", include_str!("converting.sql")),
];

/// Which node the script installs.
pub enum Target {
    /// Each database takes one of these.
    Own(RangeInclusive<u64>),
    /// One that is reserved for the database with this identity.
    Reserved(ReservedNode, String),
    /// One that the user keeps from everything else.
    Given(u64),
}

pub fn check(layout: &Layout) -> Result {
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

/// `name` is the one that the node is reserved under, if it is reserved at all.
pub fn script(layout: &Layout, target: &Target, name: &str) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    if !name.chars().all(is_plain) {
        return Err("a reserved node's name has only letters, digits, _, . and -".into());
    }
    let (node, nodes, database, since_ms) = match target {
        Target::Own(nodes) => ("NULL".to_owned(), nodes.clone(), "own", 0),
        Target::Reserved(it, database) => {
            (it.node.to_string(), 0..=0, &**database, it.since_unix_ms)
        }
        Target::Given(node) => (node.to_string(), 0..=0, "", 0),
    };
    let purpose = match target {
        Target::Own(_) => "Each database takes a node that its own generators have never used, so this is for every\n\
            -- environment. It knows of no other store, and two databases may take the same node."
            .to_owned(),
        Target::Reserved(..) => format!(
            "It is for one database, which has node {node} under the name {name}, and installs nowhere else."
        ),
        Target::Given(_) => format!(
            "It uses node {node}, which you must keep from every generator and from every other database."
        ),
    };
    let texts = [
        ("purpose", format!("-- {purpose}")),
        ("node", node),
        ("first_node", nodes.start().to_string()),
        ("last_node", nodes.end().to_string()),
        ("database", database.to_owned()),
        ("name", name.to_owned()),
    ];
    let parts = PARTS.map(|(name, part)| (name, part.to_owned()));
    let values = parts.into_iter().chain(texts).chain(of_layout(layout, since_ms)?);
    let template = include_str!("install.sql").to_owned();
    Ok(values.fold(template, |sql, (name, value)| sql.replace(&format!("{{{name}}}"), &value)))
}

/// The function uses only the ticks after `since_ms`.
fn of_layout(layout: &Layout, since_ms: u64) -> Result<Vec<(&'static str, String)>> {
    let with_role = |role| layout.fields().iter().filter(move |it| it.role() == role);
    let time = with_role(Role::Time).next().expect("every layout has it");
    let seq = with_role(Role::Seq).next().expect("every layout has it");
    let epoch_ms = i128::from(layout.epoch_unix_ms());
    let tick_ms = i128::try_from(layout.tick().as_millis())?;
    let origin_tick = (ORIGIN_MS - epoch_ms).div_euclid(tick_ms);
    let origin_ms = epoch_ms + origin_tick * tick_ms;
    let counter_tick = |unix_ms: u64| (i128::from(unix_ms) - origin_ms).div_euclid(tick_ms);
    let all_bits = u64::MAX >> (64 - layout.bits());
    let node_mask = layout.compose(layout.epoch_unix_ms(), layout.max_node(), 0)?.get();
    let numbers = [
        ("epoch_ms", epoch_ms),
        ("tick_ms", tick_ms),
        ("time_shift", time.shift().into()),
        ("time_unit", 1 << time.shift()),
        ("seq_shift", seq.shift().into()),
        ("max_seq", layout.max_seq().into()),
        ("first_with_time", Decoder::new(*layout).first_with_time().into()),
        ("last_id", i128::from(all_bits).min(i64::MAX.into())),
        ("origin_ms", origin_ms),
        ("origin_tick", origin_tick),
        ("first_tick", (counter_tick(since_ms) + 1).max(-origin_tick).max(1)),
        ("last_tick", counter_tick(last_unix_ms(layout)).min(COUNTER_TICKS - 2)),
        ("max_lead", MAX_LEAD_MS / tick_ms),
    ];
    let join = |higher: String, field: &rimeid::Field| {
        format!(
            "({higher} << {}) + (id >> {} & {})",
            field.bits(),
            field.shift(),
            (1_u64 << field.bits()) - 1
        )
    };
    let seq_mask = layout.max_seq() << seq.shift();
    let texts = [
        ("layout", layout.canonical().to_string()),
        ("origin", time::show_always(origin_ms.try_into()?, &TimeZone::UTC)),
        (
            "node_of_id",
            with_role(Role::Node)
                .fold("0::bigint".to_owned(), |it, field| format!("({})", join(it, field))),
        ),
        ("varying_bits", format!("'{}'::bigint", (all_bits & !node_mask).cast_signed())),
        // The key of a node's owner record, up to the node's bits. docs/formats.md has it.
        ("owner_key", format!("{epoch_ms}-{tick_ms}-{}-{seq_mask:x}-", time.shift())),
    ];
    Ok(numbers.map(|(name, number)| (name, number.to_string())).into_iter().chain(texts).collect())
}
