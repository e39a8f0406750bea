//! `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, as Go programs read them.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

/// The proxy that the environment gives for `server`.
pub(super) fn for_server(
    server: &Uri,
    environment: impl Fn(&str) -> Option<String>,
) -> Option<String> {
    let variable = |name: &str| {
        let spellings = [name, &name.to_lowercase()].map(&environment);
        spellings
            .into_iter()
            .flatten()
            .find(|value| !value.is_empty())
    };
    let (name, usual_port) = match server.scheme_str()? {
        "https" => ("HTTPS_PROXY", 443),
        _ => ("HTTP_PROXY", 80),
    };
    let host = server.host()?.trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(usual_port);
    let is_loopback = host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback());
    let exemptions = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    let is_exempt = exemptions
        .split(',')
        .any(|entry| covers(entry.trim(), &host, port));
    let proxy = variable(name).filter(|_| !is_loopback && !is_exempt)?;
    Some(if proxy.contains("://") {
        proxy
    } else {
        format!("http://{proxy}")
    })
}

fn covers(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let with_port = entry.rsplit_once(':');
    let name = match with_port.filter(|_| entry.parse::<IpAddr>().is_err()) {
        Some((_, only)) if only != port.to_string() => return false,
        Some((name, _)) => name.trim_matches(['[', ']']),
        None => entry,
    };
    match (name, name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        ("*", _) => true,
        _ if address.is_some() => name.parse().ok() == address,
        ("", _) => false,
        (_, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (_, None) => host == name || host.ends_with(&format!(".{name}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(server: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| variables.iter().find(|(known, _)| *known == name);
        for_server(&server.parse().unwrap(), |name| {
            Some(variable(name)?.1.into())
        })
    }

    #[test]
    fn a_server_is_exempt_as_it_is_for_kubectl() {
        for (server, no_proxy, is_proxied) in [
            ("a.example.com", "", true),
            ("localhost:6443", "", false),
            ("127.0.0.2:6443", "", false),
            ("[::1]:6443", "", false),
            ("a.example.com", "other.com,, *", false),
            ("a.example.com", "Example.com,", false),
            ("example.com", "example.com", false),
            ("example.com", ".example.com", true),
            ("a.example.com", "*.example.com", false),
            ("anexample.com", "example.com", true),
            ("example.com", "example.com:443", false),
            ("example.com:6443", "example.com:443", true),
            ("10.1.2.3:6443", "not a host, 10.0.0.0/8", false),
            ("10.1.2.3:6443", "10.1.2.3:6443", false),
            ("10.1.2.3", "2.3,11.0.0.0/8", true),
            ("[fd00::1]:6443", "fd00::1", false),
            ("[fd00::1]:6443", "[fd00::1]:6443", false),
            ("[fd00::1]:6443", "fd00::/8", false),
        ] {
            let variables = [("HTTPS_PROXY", "http://proxy"), ("no_proxy", no_proxy)];
            let found = proxy(&format!("https://{server}"), &variables);
            assert_eq!(found.is_some(), is_proxied, "{server} with {no_proxy}");
        }
    }

    #[test]
    fn the_scheme_chooses_the_variable() {
        let variables = [
            ("HTTPS_PROXY", ""),
            ("https_proxy", "a:3128"),
            ("HTTP_PROXY", "socks5://b"),
        ];
        let found = ["https://api", "http://api"].map(|server| proxy(server, &variables).unwrap());
        assert_eq!(found, ["http://a:3128", "socks5://b"]);
    }
}
