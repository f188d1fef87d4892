//! `serve` and `playground`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use sortal::{Model, Result};

use crate::screen::{self, Screen};
use crate::server::{Address, Limits, Server};
use crate::{Done, Session};

#[derive(Args)]
pub struct Arguments {
    /// A file that sortal train wrote
    model: PathBuf,
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    limits: Limits,
}

pub fn serve(Arguments { model, address, limits }: Arguments, session: &Session) -> Result<Done> {
    run(Server::of_model(Model::load(model)?, &address, limits)?, session)
}

pub fn playground(address: Address, session: &Session) -> Result<Done> {
    run(Server::of_playground(&address, session.context.seed())?, session)
}

fn run(server: Server, session: &Session) -> Result<Done> {
    if !server.is_local() {
        screen::note("Anyone who can reach this address can use the server: it has no passwords and no encryption.");
    }
    if session.json {
        screen::json(&json!({"url": server.url()}))?;
    } else {
        let mut screen = Screen::default();
        screen.line("Open", &server.url());
        screen.line("Stop", "with Ctrl-C");
        screen.show()?;
    }
    server.run(&session.context).map(|()| Done::Clean)
}
