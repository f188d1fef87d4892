use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;
use sortal::Result;

use crate::Done;
use crate::arguments::Arguments;

pub fn run(shell: Shell) -> Result<Done> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "sortal", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Done::Clean)
}
