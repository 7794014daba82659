//! The two checksums that a lock file has for a provider's package.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use crate::runner::workspace::files;

/// `zh:` is the SHA-256 of the archive.
pub fn of_archive(path: &Path) -> io::Result<String> {
    Ok(format!("zh:{}", files::sha256(path)?))
}

/// `h1:` is the checksum of Go's modules: the SHA-256 of a sorted list of each file's SHA-256 and name.
pub fn of_directory(directory: &Path) -> io::Result<String> {
    let mut paths: Vec<_> = files::below(directory)?.into_iter().map(|(path, _)| path).collect();
    // Paths compare by component, and the list is sorted by bytes.
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    let mut list = Sha256::new();
    for path in paths {
        list.update(format!("{}  ", files::sha256(&path)?));
        list.update(path.strip_prefix(directory).map_err(io::Error::other)?.as_os_str().as_bytes());
        list.update("\n");
    }
    Ok(format!("h1:{}", BASE64_STANDARD.encode(list.finalize())))
}
