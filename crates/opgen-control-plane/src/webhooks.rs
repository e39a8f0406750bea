//! Webhooks that are served on loopback.

use std::{fs, path::Path};

use anyhow::Result;
use opgen_common::json::{list, text};
use serde_json::{Value, json};

use super::{Kubectl, free_port, install::is_converted};

const KINDS: [&str; 2] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// Where the API server will look for them, and whom it will trust there.
pub(super) struct WebhookServer {
    pub port: u16,
    ca_bundle: String,
}

impl WebhookServer {
    /// Writes `tls.crt` and `tls.key` in `folder`.
    pub fn new(folder: &Path) -> Result<Self> {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        fs::write(folder.join("tls.crt"), made.cert.pem())?;
        fs::write(folder.join("tls.key"), made.signing_key.serialize_pem())?;
        Ok(Self {
            port: free_port()?,
            ca_bundle: base64(made.cert.pem().as_bytes()),
        })
    }

    pub fn converting_here(&self, crd: &Value) -> Value {
        let mut crd = crd.clone();
        if is_converted(&crd) {
            self.point_here(&mut crd["spec"]["conversion"]["webhook"]);
        }
        crd
    }

    /// Makes the entries of these configurations the only ones.
    pub fn register(&self, admin: &Kubectl, name: &str, configurations: &[Value]) -> Result<()> {
        let items = KINDS.map(|kind| {
            let of_kind = configurations
                .iter()
                .filter(|configuration| configuration["kind"] == kind);
            let mut entries = Vec::from_iter(
                of_kind
                    .flat_map(|configuration| list(&configuration["webhooks"]))
                    .cloned(),
            );
            entries.iter_mut().for_each(|entry| self.point_here(entry));
            json!({
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": kind,
                "metadata": {"name": name},
                "webhooks": entries,
            })
        });
        admin.apply(&json!({"apiVersion": "v1", "kind": "List", "items": items}))
    }

    fn point_here(&self, webhook: &mut Value) {
        let client = webhook.get_mut("clientConfig");
        if let Some(client) = client.filter(|client| client["service"].is_object()) {
            let port = self.port;
            let path = text(&client["service"]["path"]);
            let url = format!("https://127.0.0.1:{port}{path}");
            *client = json!({"url": url, "caBundle": self.ca_bundle});
        }
    }
}

fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let groups = bytes.chunks(3).flat_map(|chunk| {
        let byte = |index| usize::from(chunk.get(index).copied().unwrap_or(0));
        let bits = byte(0) << 16 | byte(1) << 8 | byte(2);
        (0..4).map(move |index| {
            if index <= chunk.len() {
                char::from(DIGITS[bits >> (18 - 6 * index) & 63])
            } else {
                '='
            }
        })
    });
    groups.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn base64_is_that_of_kubernetes() {
        let bytes = Vec::from_iter((0..=255).rev());
        for length in [0, 1, 2, 3, 256] {
            let expected = serde_json::json!(k8s_openapi::ByteString(bytes[..length].into()));
            assert_eq!(super::base64(&bytes[..length]), expected);
        }
    }
}
