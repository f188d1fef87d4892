//! The `sortal` command: arguments in, one call into the library, text out.

#![forbid(unsafe_code)]

mod arguments;
mod commands;
#[cfg(test)]
mod keywords;
mod progress;
mod rows;
mod screen;
mod server;

use std::ffi::OsString;
use std::io;
use std::sync::OnceLock;

use clap::Parser;
use sortal::{Context, ErrorKind, Result, Trainer};

use arguments::{Arguments, Command};
pub use progress::Bars;
pub use server::{Address, Limits, Server};

/// How a command that ran to its end went.
enum Done {
    Clean = 0,
    FoundSomething = 1,
}

const FAILED: u8 = 2;
/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// The trainer at work, whose checkpoint is mentioned at Ctrl-C.
static TRAINER: OnceLock<Trainer> = OnceLock::new();

/// What every command is given.
struct Session {
    context: Context,
    json: bool,
}

/// Runs a command line, whose first item is the program's name, and returns the exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            drop(error.print());
            return if error.use_stderr() { FAILED } else { 0 };
        }
    };
    match dispatch(arguments) {
        Ok(done) => done as u8,
        Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::BrokenPipe) => 0,
        Err(error) => {
            screen::error(&error);
            FAILED
        }
    }
}

fn dispatch(Arguments { command, common }: Arguments) -> Result<Done> {
    if let Some(threads) = common.general.threads {
        sortal::set_threads(threads.get())?;
    }
    // A server's inputs are seldom seen twice, and leave no trace.
    let caches = matches!(command, Command::Train(_) | Command::Embed(_) | Command::Evaluate(_) | Command::Predict(_));
    let context = common.general.context(caches);
    let context = if common.general.quiet { context } else { context.with_progress(Bars::default()) };
    // A server first finishes its requests, unless it is asked twice.
    let mut server = matches!(command, Command::Serve(_) | Command::Playground(_)).then(|| context.clone());
    // Without a handler Ctrl-C still ends the program; it only leaves temporary files behind.
    drop(ctrlc::set_handler(move || match server.take() {
        Some(server) => server.cancel(),
        None => {
            let _held = sortal::discard_unfinished_outputs();
            if TRAINER.get().is_some_and(Trainer::has_checkpoint) {
                screen::note("Repeat the command to go on from its checkpoint.");
            }
            std::process::exit(INTERRUPTED)
        }
    }));
    let session = Session { context, json: common.json };
    match command {
        Command::Train(arguments) => commands::train::run(*arguments, &session),
        Command::Predict(arguments) => commands::predict::run(arguments, &session),
        Command::Evaluate(arguments) => commands::evaluate::run(arguments, &session),
        Command::Explain(arguments) => commands::explain::run(arguments, &session),
        Command::Serve(arguments) => commands::serve::serve(arguments, &session),
        Command::Playground(arguments) => commands::serve::playground(arguments, &session),
        Command::Inspect(arguments) => commands::inspect::run(arguments, &session),
        Command::Policy(arguments) => commands::policy::run(arguments, &session),
        Command::Shift(arguments) => commands::shift::run(arguments, &session),
        Command::Stress(arguments) => commands::stress::run(arguments, &session),
        Command::Audit(arguments) => commands::audit::run(*arguments, &session),
        Command::Embed(arguments) => commands::embed::run(arguments, &session),
        Command::Completions { shell } => commands::completions::run(shell),
    }
}
