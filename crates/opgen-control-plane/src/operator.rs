//! The operator's command line and probes.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

pub(super) const PROBE_ADDRESS: &str = "--health-probe-bind-address";
pub(super) const WEBHOOK_PORT: &str = "--webhook-port";
pub(super) const WEBHOOK_CERT_PATH: &str = "--webhook-cert-path";

/// Refuses a flag that a local run passes itself.
pub fn check_argument(argument: &str) -> Result<String, String> {
    let flag = argument.split('=').next().unwrap_or_default();
    if [PROBE_ADDRESS, WEBHOOK_PORT, WEBHOOK_CERT_PATH].contains(&flag) {
        Err(format!("a local run sets {flag} itself, so leave it out"))
    } else {
        Ok(argument.to_owned())
    }
}

/// How far an operator must get to count as started.
#[derive(Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Await {
    /// Its process exists.
    Spawned,
    /// It has accepted its flags and opened its ports.
    Live,
    /// Its caches are full, and its start-up is done.
    Ready,
}

impl Await {
    /// Asks the operator whose probes are on that port.
    pub fn is_reached(self, probe_port: u16) -> bool {
        let path = match self {
            Self::Spawned => return true,
            Self::Live => "/healthz",
            Self::Ready => "/readyz",
        };
        let ask = || {
            let mut stream = TcpStream::connect(("127.0.0.1", probe_port))?;
            stream.set_read_timeout(Some(Duration::from_secs(5)))?;
            stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
            let mut status_line = [0; 12];
            stream.read_exact(&mut status_line)?;
            std::io::Result::Ok(status_line.ends_with(b"200"))
        };
        ask().unwrap_or(false)
    }
}
