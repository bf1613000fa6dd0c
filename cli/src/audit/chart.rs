//! The rate over time, as bars of block characters.

use std::io::Write;

use jiff::{SignedDuration, tz::TimeZone};

use super::findings::Rate;
use crate::{
    output::{Out, Result, grouped},
    time,
};

const ROWS: u64 = 5;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn draw(rate: &Rate, zone: &TimeZone, out: &mut Out) -> Result {
    let most = rate.ids.iter().copied().max().unwrap_or(0).max(1);
    let top = grouped(most);
    let bar = SignedDuration::from_millis(rate.bar_ms.try_into()?);
    writeln!(out, "IDs in each {bar:#}, from {}", time::show_always(rate.start_ms, zone))?;
    for row in (0..ROWS).rev() {
        // Rounding up keeps a bar with any IDs apart from an empty one.
        let block = |&count: &u64| {
            let eighths = (count * ROWS * 8).div_ceil(most).saturating_sub(row * 8).min(8);
            EIGHTHS[usize::try_from(eighths).unwrap_or(8)]
        };
        let label = if row == ROWS - 1 {
            &top
        } else if row == 0 {
            "0"
        } else {
            ""
        };
        writeln!(
            out,
            "  {label:>0$} │{1}",
            top.len(),
            rate.ids.iter().map(block).collect::<String>().trim_end()
        )?;
    }
    let marks: String =
        rate.repeats.iter().map(|&count| if count > 0 { '^' } else { '─' }).collect();
    let legend = if marks.contains('^') { "  ^ repeats" } else { "" };
    Ok(writeln!(out, "  {:1$} └{marks}{legend}", "", top.len())?)
}
