//! The hash by which opgen recognises a text. Projects store it, so it must not change.

use ring::digest::{SHA256, digest};

pub fn hash(bytes: impl AsRef<[u8]>) -> String {
    let hash = digest(&SHA256, bytes.as_ref());
    let kept = hash.as_ref().iter().take(16);
    kept.map(|byte| format!("{byte:02x}")).collect()
}
