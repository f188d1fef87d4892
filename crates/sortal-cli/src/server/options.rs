//! The options of a server, for the command and for Python.

use clap::Args;
use serde::Deserialize;

/// Where a server listens.
#[derive(Args, Deserialize)]
#[serde(default)]
pub struct Address {
    /// The port; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = Self::default().port)]
    pub port: u16,
    /// The address to listen on; 0.0.0.0 lets other machines in
    #[arg(long, value_name = "ADDRESS", default_value_t = Self::default().host)]
    pub host: String,
    /// Names by which clients may call it, besides localhost and its address
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub allow_host: Vec<String>,
}

impl Default for Address {
    fn default() -> Self {
        Self { port: 8000, host: "127.0.0.1".into(), allow_host: Vec::new() }
    }
}

#[derive(Args, Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// The largest body of a request, in MiB
    #[arg(long, value_name = "MIB", default_value_t = Self::default().max_body, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub max_body: u16,
    /// The most requests that are taken on at a time
    #[arg(long, value_name = "N", default_value_t = Self::default().max_queue, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_queue: u16,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_body: 16, max_queue: 256 }
    }
}
