//! The digest of an archive, as OCI and Flux write it.

use sha2::{Digest, Sha256, Sha384, Sha512};

pub fn is_valid(digest: &str) -> bool {
    let Some((algorithm, hex)) = digest.split_once(':') else { return false };
    matches!((algorithm, hex.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128))
        && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub fn matches(digest: &str, content: &[u8]) -> bool {
    match digest.split_once(':') {
        Some(("sha256", hex)) => hex == hex::encode(Sha256::digest(content)),
        Some(("sha384", hex)) => hex == hex::encode(Sha384::digest(content)),
        Some(("sha512", hex)) => hex == hex::encode(Sha512::digest(content)),
        _ => false,
    }
}
