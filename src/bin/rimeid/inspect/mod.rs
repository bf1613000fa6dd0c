//! `rimeid inspect`

mod output;
mod presets;

use self::output::Output;
use crate::{Out, Result, args::Inspect, input};

pub fn run(args: &Inspect, out: &mut Out) -> Result {
    if args.all_layouts {
        return presets::run(args, out);
    }
    input::read(&args.input, &mut Output::new(args, out))?.check()
}
