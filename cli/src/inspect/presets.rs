//! `rimeid inspect --all-layouts`: an ID under every preset, for when its layout is not known.

use std::io::Write;

use rimeid::Layout;

use crate::{
    args::Inspect,
    format::Codec,
    input::{self, Decoder},
    json::{self, Decoded},
    output::{Out, Result},
    time,
};

pub fn run(args: &Inspect, out: &mut Out) -> Result {
    let zone = &args.input.text.zone.tz;
    let codec = Codec::new(args.input.text.format, Layout::DEFAULT, zone)?;
    for text in &args.input.ids {
        let id = input::read_one(text, &codec)?.id;
        if !args.json {
            writeln!(out, "{id}")?;
        }
        for (name, layout) in Layout::presets() {
            let decoder = Decoder::new(layout);
            match layout.decode(id).map(|_| decoder.parts(id)) {
                Ok(_) if args.json => {
                    json::write_line(out, &Decoded::new(id, &decoder, zone).under(name))?
                }
                Ok(None) => writeln!(out, "  {name:10} -")?,
                Ok(Some(parts)) => {
                    let fields = parts.fields().chain([("seq", parts.seq())]);
                    let fields: String =
                        fields.map(|(name, value)| format!(" {name}={value}")).collect();
                    let note =
                        if parts.unix_ms() >= time::future_ms() { "  (in the future)" } else { "" };
                    writeln!(
                        out,
                        "  {name:10} {} {fields}{note}",
                        time::show_always(parts.unix_ms(), zone)
                    )?;
                }
                Err(_) if args.json => {}
                Err(_) => writeln!(out, "  {name:10} does not fit in {} bits", layout.bits())?,
            }
        }
    }
    Ok(())
}
