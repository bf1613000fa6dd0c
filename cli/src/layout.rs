//! `rimeid layout`

use std::io::Write;

use jiff::tz::TimeZone;
use rimeid::{Field, Layout, Role};

use crate::{
    args::Describe,
    output::{Out, Result},
    settings::LayoutArgs,
    time::show_always,
};

pub fn run(args: Describe, out: &mut Out) -> Result {
    if args.layout.is_none() {
        return Ok(
            Layout::presets().try_for_each(|(name, layout)| writeln!(out, "{name:10} {layout}"))?
        );
    }
    let layout = LayoutArgs::new(args.layout, args.epoch).get()?;
    writeln!(out, "{}\n", title(&layout))?;
    draw(&layout, out)?;

    let bits = layout.bits();
    let tick_ms = layout.tick().as_millis();
    let fits = match bits {
        ..=53 => "exact as a JavaScript number",
        54..=63 => "fits a signed BIGINT",
        _ => "may not fit a signed BIGINT",
    };
    let per_tick = u128::from(layout.max_seq()) + 1;
    writeln!(out, "\nbits          {bits} ({fits})")?;
    writeln!(out, "nodes         {}", layout.max_node() + 1)?;
    writeln!(
        out,
        "IDs a second  {} on each node ({per_tick} in a tick of {tick_ms} ms)",
        (per_tick as f64 * 1e8 / tick_ms as f64).round() / 1e5
    )?;
    writeln!(out, "epoch         {}", show_always(layout.epoch_unix_ms(), &TimeZone::UTC))?;
    writeln!(out, "end date      {}", show_always(layout.end_unix_ms(), &TimeZone::UTC))?;

    let unix_ms = unix_ms_in_sql(&layout);
    writeln!(out, "\nAn ID's time in SQL")?;
    writeln!(out, "PostgreSQL    to_timestamp(({unix_ms}) / 1000.0)")?;
    // FROM_UNIXTIME gives NULL after 2038 on MariaDB and on older versions of MySQL.
    writeln!(
        out,
        "MySQL         TIMESTAMP '1970-01-01 00:00:00' + INTERVAL ({unix_ms}) * 1000 MICROSECOND /* UTC */"
    )?;
    writeln!(
        out,
        "SQLite        strftime('%Y-%m-%d %H:%M:%f', ({unix_ms}) / 1000.0, 'unixepoch')"
    )?;
    Ok(())
}

/// The layout's text, after its name if it is a preset.
pub fn title(layout: &Layout) -> String {
    match Layout::presets().find(|(_, preset)| preset == layout) {
        Some((name, _)) => format!("{name} ({layout})"),
        None => layout.to_string(),
    }
}

fn draw(layout: &Layout, out: &mut Out) -> Result {
    let mut boxes: Vec<(String, u32, u32)> = Vec::new();
    if layout.bits() < 64 {
        boxes.push(("0".to_owned(), 64 - layout.bits(), layout.bits()));
    }
    let label = |field: &Field| {
        format!("{}{}", field.name(), if field.role() == Role::Tag { " (tag)" } else { "" })
    };
    boxes.extend(layout.fields().iter().map(|field| (label(field), field.bits(), field.shift())));

    let [mut numbers, mut edge, mut names, mut widths] = [" ", "+", "|", "|"].map(str::to_owned);
    for (name, bits, shift) in boxes {
        let span =
            if bits == 1 { shift.to_string() } else { format!("{}..{shift}", shift + bits - 1) };
        let size = format!("{bits} bit{}", if bits == 1 { "" } else { "s" });
        let width = (bits as usize * 2 / 3).max(name.len().max(size.len()) + 2);
        numbers += &format!("{span:^width$} ");
        edge += &format!("{:-<width$}+", "");
        names += &format!("{name:^width$}|");
        widths += &format!("{size:^width$}|");
    }
    Ok(writeln!(out, "{}\n{edge}\n{names}\n{widths}\n{edge}", numbers.trim_end())?)
}

fn unix_ms_in_sql(layout: &Layout) -> String {
    let mut sql = String::new();
    for (at, time) in
        layout.fields().iter().enumerate().filter(|(_, field)| field.role() == Role::Time)
    {
        sql = format!("(id >> {})", time.shift());
        // The mask also undoes the sign of a 64-bit ID that was stored as a negative number.
        if at > 0 || layout.bits() == 64 {
            sql = format!("({sql} & {})", (1_u64 << time.bits()) - 1);
        }
    }
    if layout.tick().as_millis() > 1 {
        sql += &format!(" * {}", layout.tick().as_millis());
    }
    format!("{sql} + {}", layout.epoch_unix_ms())
}
