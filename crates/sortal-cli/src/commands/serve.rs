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
    listening: Listening,
    /// The largest body of a request, in MiB
    #[arg(long, value_name = "MIB", default_value_t = (Limits::default().max_body >> 20) as u16, value_parser = clap::value_parser!(u16).range(1..=1024))]
    max_body: u16,
    /// The most requests that are taken on at a time
    #[arg(long, value_name = "N", default_value_t = Limits::default().max_queue, value_parser = clap::value_parser!(u16).range(1..))]
    max_queue: u16,
}

#[derive(Args)]
pub struct Listening {
    /// The port; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 8000)]
    port: u16,
    /// The address to listen on; 0.0.0.0 lets other machines in
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    host: String,
    /// Names by which clients may call it, besides localhost and its address
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    allow_host: Vec<String>,
}

impl Listening {
    fn address(self) -> Address {
        Address { host: self.host, port: self.port, allowed_hosts: self.allow_host }
    }
}

pub fn serve(Arguments { model, listening, max_body, max_queue }: Arguments, session: &Session) -> Result<Done> {
    let limits = Limits { max_body: usize::from(max_body) << 20, max_queue };
    run(Server::of_model(Model::load(model)?, &listening.address(), limits)?, session)
}

pub fn playground(listening: Listening, session: &Session) -> Result<Done> {
    run(Server::of_playground(&listening.address(), session.context.seed())?, session)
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
