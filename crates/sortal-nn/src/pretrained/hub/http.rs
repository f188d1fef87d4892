//! Single HTTP requests, with the system's certificates and proxies.
//!
//! The caller follows redirects, since the token and the proxy depend on each hop's origin.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use ipnet::IpNet;
use sortal_core::Context;
use ureq::http::{Method, Request, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use super::check_cancelled;
use super::settings::variable;

pub type Response = ureq::http::Response<ureq::Body>;

/// The pauses before a request is repeated.
const BACKOFF: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(400)];

pub struct Http {
    tls: TlsConfig,
    /// The only origin that gets the token.
    hub: Uri,
    token: Option<String>,
}

impl Http {
    pub fn new(hub: Uri, token: Option<String>) -> Self {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds several times as fast")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(root_certs()).build();
        Self { tls, hub, token }
    }

    /// Asks for the bytes from `start` on. `timeout` limits each wait, not the whole transfer.
    pub fn send(
        &self,
        method: Method,
        uri: &Uri,
        start: usize,
        timeout: Duration,
        context: &Context,
    ) -> io::Result<Response> {
        let agent = self.agent(uri, timeout)?;
        let mut request = Request::builder().method(method).uri(uri).header("accept-encoding", "identity");
        if let Some(token) = &self.token
            && origin(uri) == origin(&self.hub)
        {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        if start > 0 {
            request = request.header("range", format!("bytes={start}-"));
        }
        let request = request.body(()).map_err(|_| io::Error::other("the token has characters that no token has"))?;
        let mut pauses = BACKOFF.into_iter();
        loop {
            check_cancelled(context)?;
            let outcome = agent.run(request.clone());
            match pauses.next() {
                Some(pause) if is_transient(&outcome) => thread::sleep(pause),
                _ => return outcome.map_err(explained),
            }
        }
    }

    fn agent(&self, uri: &Uri, timeout: Duration) -> io::Result<Agent> {
        let mut user_agent = concat!("sortal/", env!("CARGO_PKG_VERSION")).to_string();
        if let Some(origin) = variable("HF_HUB_USER_AGENT_ORIGIN") {
            user_agent += &format!("; origin/{origin}");
        }
        let config = Agent::config_builder()
            .tls_config(self.tls.clone())
            .proxy(proxy(uri)?)
            .user_agent(user_agent)
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_resolve(Some(timeout))
            .timeout_connect(Some(timeout))
            .timeout_per_read(Some(timeout))
            .timeout_per_write(Some(timeout));
        Ok(config.build().new_agent())
    }
}

fn is_transient(outcome: &Result<Response, ureq::Error>) -> bool {
    match outcome {
        Ok(response) => matches!(response.status().as_u16(), 408 | 429 | 500 | 502..=504),
        Err(cause) => matches!(cause, ureq::Error::Io(_) | ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed),
    }
}

pub fn explained(cause: ureq::Error) -> io::Error {
    match cause {
        ureq::Error::Timeout(_) => {
            io::Error::other("the connection timed out (see HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT)")
        }
        cause => cause.into_io(),
    }
}

/// The verifiers of macOS and Windows would ignore OpenSSL's variables.
fn root_certs() -> RootCerts {
    if variable("SSL_CERT_FILE").is_none() && variable("SSL_CERT_DIR").is_none() {
        return RootCerts::PlatformVerifier;
    }
    let named = rustls_native_certs::load_native_certs().certs;
    named.iter().map(|der| Certificate::from_der(der).to_owned()).into()
}

/// `ureq`'s own choice ignores the scheme, and subdomains and networks in `NO_PROXY`.
fn proxy(uri: &Uri) -> io::Result<Option<Proxy>> {
    let either_case = |name: &str| variable(&name.to_uppercase()).or_else(|| variable(name));
    let (scheme, host, port) = origin(uri);
    if either_case("no_proxy").is_some_and(|list| list.split(',').any(|entry| covers(entry.trim(), &host, port))) {
        return Ok(None);
    }
    let address = either_case(&format!("{scheme}_proxy")).or_else(|| either_case("all_proxy"));
    address.map(|address| Proxy::new(&address).map_err(explained)).transpose()
}

/// Whether an entry of `NO_PROXY` applies to this host.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if let (Ok(network), Ok(address)) = (entry.parse::<IpNet>(), host.parse::<IpAddr>()) {
        return network.contains(&address);
    }
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
    let name = name.trim_matches(['*', '.', '[', ']']).to_lowercase();
    entry == "*" || host == name || !name.is_empty() && host.ends_with(&format!(".{name}"))
}

/// The scheme, host and port.
fn origin(uri: &Uri) -> (&str, String, u16) {
    let scheme = uri.scheme_str().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    (scheme, host, uri.port_u16().unwrap_or(if scheme == "https" { 443 } else { 80 }))
}

pub fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub fn parse(url: &str) -> io::Result<Uri> {
    url.parse().map_err(|cause| io::Error::other(format!("a URL is invalid: {cause}")))
}

/// Where the response to a request for `uri` redirects, if it does.
pub fn redirect(uri: &Uri, response: &Response) -> io::Result<Option<Uri>> {
    let location = header(response, "location").filter(|_| response.status().is_redirection());
    location.map(|location| parse(&resolved(uri, location))).transpose()
}

/// Makes a reference absolute. Dot segments are left to the server.
fn resolved(base: &Uri, reference: &str) -> String {
    let scheme = base.scheme_str().unwrap_or_default();
    let authority = base.authority().map_or("", |authority| authority.as_str());
    let first_segment = reference.split(['/', '?']).next().unwrap_or_default();
    if first_segment.ends_with(':') {
        reference.into()
    } else if reference.starts_with("//") {
        format!("{scheme}:{reference}")
    } else if reference.starts_with('/') {
        format!("{scheme}://{authority}{reference}")
    } else if reference.starts_with('?') {
        format!("{scheme}://{authority}{}{reference}", base.path())
    } else {
        let folder = base.path().rsplit_once('/').map_or("", |(folder, _)| folder);
        format!("{scheme}://{authority}{folder}/{reference}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_resolved_against_the_request() {
        let base = Uri::from_static("https://hub.test:8/a/b?c");
        for (reference, expected) in [
            ("http://cdn.test/x", "http://cdn.test/x"),
            ("//cdn.test/x", "https://cdn.test/x"),
            ("/x?to=http://y", "https://hub.test:8/x?to=http://y"),
            ("?x", "https://hub.test:8/a/b?x"),
            ("x/y", "https://hub.test:8/a/x/y"),
        ] {
            assert_eq!(resolved(&base, reference), expected);
        }
    }

    #[test]
    fn no_proxy_takes_domains_ports_and_networks() {
        for entry in ["*", "hub.test", ".hub.test", "*.HUB.test", "cdn.hub.test:443"] {
            assert!(covers(entry, "cdn.hub.test", 443), "{entry}");
        }
        for entry in ["", "ub.test", "cdn.hub.test:80", "10.0.0.0/8"] {
            assert!(!covers(entry, "cdn.hub.test", 443), "{entry}");
        }
        assert!(covers("10.0.0.0/8", "10.1.2.3", 80));
        assert!(covers("[::1]", "::1", 80));
    }
}
