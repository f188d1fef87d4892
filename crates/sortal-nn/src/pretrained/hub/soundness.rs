//! Whether some bytes are the file that the hub describes.

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

pub fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// By the hash that an ETag is: SHA-256 for a file in Git LFS, and otherwise Git's own. `None` for any other ETag.
pub fn matches_hash(bytes: &[u8], etag: &str) -> Option<bool> {
    let (algorithm, prefix) = if is_hex(etag, 64) {
        (&SHA256, String::new())
    } else if is_hex(etag, 40) {
        (&SHA1_FOR_LEGACY_USE_ONLY, format!("blob {}\0", bytes.len()))
    } else {
        return None;
    };
    let mut hash = Context::new(algorithm);
    hash.update(prefix.as_bytes());
    hash.update(bytes);
    Some(hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>() == etag)
}

/// By the hash, or else by the size. `None` if the hub states neither.
pub fn matches(bytes: &[u8], etag: &str, size: Option<u64>) -> Option<bool> {
    matches_hash(bytes, etag).or(size.map(|size| size == bytes.len() as u64))
}
