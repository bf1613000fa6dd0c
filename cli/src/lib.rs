//! The `rimeid` command and its HTTP service. They use the library's public API alone.

mod admin;
mod args;
mod audit;
mod backfill;
mod format;
mod input;
mod inspect;
mod json;
mod layout;
mod new;
mod nodes;
mod opaque;
mod output;
mod range;
mod reserve;
mod secret;
mod segment;
#[cfg(feature = "serve")]
mod serve;
mod settings;
mod sql;
mod store;
mod time;

use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use clap::CommandFactory;

use crate::{
    args::{Cli, Command},
    output::{Out, Result, say},
};

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let command = Cli::read().command;
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let outcome = run(command, &mut out);
    let flushed = out.flush();
    match outcome.and_then(|()| Ok(flushed?)) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has all that it wants.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            say("error", error);
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command, out: &mut Out) -> Result {
    // Even a command that needs no store stops at an empty `RIMEID_STORE`, or a misspelt variable.
    if !command.names_its_store() {
        rimeid::Config::default().set_from_env("store")?;
    }
    match command {
        Command::New(args) => new::run(&args, out),
        Command::Inspect(args) => inspect::run(&args, out),
        Command::Audit(args) => audit::run(&args, out),
        Command::Range(args) => range::run(&args, out),
        Command::Layout(args) => layout::run(args, out),
        Command::Nodes(args) => nodes::run(&args, out),
        Command::Store(args) => admin::run(&args, out),
        Command::Sql(args) => sql::run(&args, out),
        Command::Backfill(args) => backfill::run(&args, out),
        Command::Segment(args) => segment::run(&args, out),
        #[cfg(feature = "serve")]
        Command::Serve(args) => serve::run(&args, out),
        Command::Hide(args) => opaque::hide(&args, out),
        Command::Reveal(args) => opaque::reveal(&args, out),
        Command::Completions { shell } => {
            // clap_complete panics if a write fails, so it gets a buffer.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rimeid", &mut script);
            Ok(out.write_all(&script)?)
        }
    }
}
