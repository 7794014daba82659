//! Files kept in Git LFS. Unless the spec asks for LFS, a checkout has only a short pointer for each file.
//!
//! A module that read such a file would take the pointer for the content. So each pointer is replaced by a
//! link to a file that cannot be read. A module that needs no LFS file runs as usual.

use std::path::{Path, PathBuf};
use std::{fs, io};

const POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1";
/// The format allows no longer pointer.
const MAX_POINTER: u64 = 1024;
/// Reading the start of this file fails for every user, even root, but `fileset` lists it as a regular file.
/// A broken link would be silently omitted, and the resources made from the file would be destroyed.
const UNREADABLE: &str = "/proc/self/mem";

/// Returns the pointers below `root`, relative to it.
pub fn block_pointers(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut pointers = Vec::new();
    for (file, metadata) in crate::runner::workspace::files::below(root)? {
        if metadata.is_file() && metadata.len() < MAX_POINTER && fs::read(&file)?.starts_with(POINTER) {
            // The engine would skip a variables file that it cannot read, but fails on a pointer.
            if !file.file_name().is_some_and(|name| name.to_string_lossy().contains(".tfvars")) {
                fs::remove_file(&file)?;
                std::os::unix::fs::symlink(UNREADABLE, &file)?;
            }
            pointers.push(file.strip_prefix(root).unwrap_or(&file).to_owned());
        }
    }
    Ok(pointers)
}
