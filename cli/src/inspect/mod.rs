//! `rimeid inspect`

mod csv;
mod output;
mod presets;

use self::{
    csv::Csv,
    output::{Json, Table},
};
use crate::{
    args::Inspect,
    input,
    output::{Out, Result},
};

pub fn run(args: &Inspect, out: &mut Out) -> Result {
    if args.all_layouts {
        return presets::run(args, out);
    }
    let counts = if args.csv {
        input::read(&args.input, &mut Csv::new(args, out))
    } else if args.json {
        input::read(&args.input, &mut Json { args: &args.input, out })
    } else {
        input::read(&args.input, &mut Table::new(&args.input, out))
    };
    counts?.check()
}
