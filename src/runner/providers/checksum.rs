//! The two checksums that a lock file has for a provider's package.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::model::module::providers::h1_checksum;
use crate::runner::workspace::files;

/// `zh:` is the SHA-256 of the archive.
pub fn of_archive(path: &Path) -> io::Result<String> {
    Ok(format!("zh:{}", files::sha256(path)?))
}

/// `h1:` covers the names and contents of the unpacked files.
pub fn of_directory(directory: &Path) -> io::Result<String> {
    let entry = |(path, _): (PathBuf, _)| {
        let name = path.strip_prefix(directory).map_err(io::Error::other)?;
        Ok((name.as_os_str().as_bytes().to_vec(), files::sha256(&path)?))
    };
    files::below(directory)?.into_iter().map(entry).collect::<io::Result<_>>().map(h1_checksum)
}
