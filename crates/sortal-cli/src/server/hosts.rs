//! Keeps other web sites out. A page elsewhere can make a browser call this server: directly, which
//! shows in `Origin`, or by pointing a name of its own at this machine, which shows in `Host`.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use super::{Address, Refusal};

pub struct Hosts {
    /// As the user gave them.
    names: Vec<String>,
    is_local: bool,
}

/// Without the port.
fn name(authority: &str) -> Option<String> {
    let parsed = authority.parse::<Authority>().ok().filter(|_| !authority.contains('@'))?;
    Some(parsed.host().trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase())
}

impl Hosts {
    pub fn new(wanted: &Address, bound: SocketAddr) -> Arc<Self> {
        let names = wanted.allow_host.iter().chain([&wanted.host]).filter_map(|host| name(host)).collect();
        Arc::new(Self { names, is_local: bound.ip().is_loopback() })
    }

    fn allows(&self, host: &str) -> bool {
        let is_own_address =
            |name: &str| name.parse().is_ok_and(|address: IpAddr| address.is_loopback() || !self.is_local);
        name(host).is_some_and(|name| name == "localhost" || is_own_address(&name) || self.names.contains(&name))
    }
}

pub async fn check(State(hosts): State<Arc<Hosts>>, request: Request, next: Next) -> Result<Response, Refusal> {
    let [host, origin] = [header::HOST, header::ORIGIN]
        .map(|key| request.headers().get(key).map(|value| value.to_str().unwrap_or_default()));
    let Some(host) = host.filter(|host| hosts.allows(host)) else {
        let remedy = "call it by its address, or start it with --allow-host NAME";
        return Err(Refusal::new(StatusCode::FORBIDDEN, "the Host header does not name this server", remedy));
    };
    let is_own = |origin: &str| {
        let site = origin.split_once("://").map_or("", |(_, site)| site);
        site.eq_ignore_ascii_case(host)
            || name(site).is_some_and(|name| name.parse::<IpAddr>().is_err() && hosts.names.contains(&name))
    };
    if !origin.is_none_or(is_own) {
        let remedy = "use the server's own page, or start it with --allow-host NAME";
        return Err(Refusal::new(StatusCode::FORBIDDEN, "the request comes from a page of another site", remedy));
    }
    Ok(next.run(request).await)
}
