//! Chooses the proxy for the API server, by the rules of Go's `net/http`.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use ipnet::IpNet;

use super::environment::Environment;

pub struct Proxy {
    /// Without credentials, and `http` for a SOCKS proxy, which is reached over plain TCP too.
    pub address: Uri,
    pub is_socks: bool,
    /// Holds the proxy's user name and password.
    pub login: Intercept,
}

impl Proxy {
    /// The cluster's `proxy-url` always applies. A proxy from the environment skips loopback and `NO_PROXY` hosts.
    pub fn choose(proxy_url: Option<&str>, server: &Uri, environment: &Environment) -> Result<Option<Self>, String> {
        let variable = |name: &str| environment.variable(name).or_else(|| environment.variable(&name.to_lowercase()));
        let name = if server.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
        let (place, url) = match (proxy_url, variable(name)) {
            (Some(url), _) => ("proxy-url", url.to_owned()),
            (None, Some(url)) if !is_exempt(server, &variable("NO_PROXY").unwrap_or_default()) => (name, url),
            _ => return Ok(None),
        };
        let invalid = || format!("{place} is not valid; write it as an http://, https:// or socks5:// URL");
        Self::parse(&url, server).map(Some).ok_or_else(invalid)
    }

    fn parse(url: &str, server: &Uri) -> Option<Self> {
        let login = Matcher::builder().all(url).build().intercept(server)?;
        let uri = login.uri();
        let (address, is_socks) = match uri.scheme_str()? {
            "http" | "https" => (uri.clone(), false),
            "socks5" | "socks5h" => {
                (format!("http://{}:{}", uri.host()?, uri.port_u16().unwrap_or(1080)).parse().ok()?, true)
            }
            _ => return None,
        };
        Some(Self { address, is_socks, login })
    }
}

/// Go's `NO_PROXY` rules. hyper's matcher follows curl's, which have no ports or `*.` and do not exempt loopback.
fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().to_lowercase();
    let address = parse_address(&host);
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("https") { 443 } else { 80 });
    let matches = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        // An entry for another port keeps its suffix, and so matches no host.
        let name = entry.strip_suffix(&format!(":{port}")).filter(|_| parse_address(entry).is_none()).unwrap_or(entry);
        match (address, name.strip_prefix("*.").or(name.strip_prefix('.'))) {
            (Some(_), _) => parse_address(name) == address,
            (None, Some(parent)) => host.ends_with(&format!(".{parent}")),
            (None, None) => host == name || host.ends_with(&format!(".{name}")),
        }
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || no_proxy.to_lowercase().split(',').map(str::trim).any(|e| e == "*" || (!e.is_empty() && matches(e)))
}

fn parse_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn choose(proxy_url: Option<&str>, server: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let proxy = Proxy::choose(proxy_url, &server.parse().unwrap(), &Environment::under(Path::new(""), variables))?;
        Ok(proxy.map(|proxy| proxy.address.authority().unwrap().to_string()))
    }

    #[test]
    fn no_proxy_follows_go() {
        for (server, no_proxy, exempt) in [
            ("https://localhost:6443", "", true),
            ("https://127.8.0.1", "", true),
            ("https://[::1]:6443", "", true),
            ("https://api.corp.test", "", false),
            ("https://api.corp.test", " other , ,CORP.test", true),
            ("https://api.notcorp.test", "corp.test", false),
            ("https://api.corp.test", "*.corp.test", true),
            ("https://corp.test", ".corp.test", false),
            ("https://corp.test", "corp.test:443", true),
            ("https://corp.test:6443", "corp.test:443", false),
            ("https://192.0.2.7", "*", true),
            ("https://192.0.2.7", "192.0.2.0/24", true),
            ("https://192.0.2.7", "2.7,192.0.2.128/25", false),
            ("https://192.0.2.7:6443", "192.0.2.7:6443", true),
            ("https://[2001:db8::443]", "2001:db8::443", true),
            ("https://[2001:db8::1]", "[2001:db8::1]:443", true),
        ] {
            assert_eq!(is_exempt(&server.parse().unwrap(), no_proxy), exempt, "{server} with {no_proxy:?}");
        }
    }

    #[test]
    fn the_servers_scheme_picks_the_variable_and_upper_case_wins() {
        let all = [("HTTPS_PROXY", "upper:1"), ("https_proxy", "lower:2"), ("http_proxy", "plain:3")];
        assert_eq!(choose(None, "https://api.test", &all), Ok(Some("upper:1".into())));
        assert_eq!(choose(None, "https://api.test", &all[1..]), Ok(Some("lower:2".into())));
        assert_eq!(choose(None, "http://api.test", &all), Ok(Some("plain:3".into())));
        assert_eq!(choose(None, "https://api.test", &[("ALL_PROXY", "all:4")]), Ok(None));
    }

    #[test]
    fn proxy_url_has_no_exceptions() {
        let chosen = choose(Some("socks5://me:pw@jump"), "https://127.0.0.1", &[("NO_PROXY", "*")]);
        assert_eq!(chosen, Ok(Some("jump:1080".into())));
    }

    #[test]
    fn an_invalid_proxy_is_an_error_that_hides_its_password() {
        let error = choose(None, "https://api.test", &[("HTTPS_PROXY", "ftp://me:hunter2@jump")]).unwrap_err();
        assert!(error.contains("HTTPS_PROXY") && !error.contains("hunter2"), "{error}");
    }
}
