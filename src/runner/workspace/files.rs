//! Walking, hashing and clearing the files of a run. No link to a directory is followed.

use std::fs::{self, Metadata};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// Every file and link below `root`, which need not exist.
pub fn below(root: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut found = Vec::new();
    let mut directories = Vec::from_iter(root.is_dir().then(|| root.to_owned()));
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            match entry.metadata()? {
                metadata if metadata.is_dir() => directories.push(entry.path()),
                metadata => found.push((entry.path(), metadata)),
            }
        }
    }
    Ok(found)
}

pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// In hexadecimal.
pub fn sha256(path: &Path) -> io::Result<String> {
    let mut file = BufReader::with_capacity(256 << 10, fs::File::open(path)?);
    let mut hash = Sha256::new();
    loop {
        let chunk = file.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hex::encode(hash.finalize()));
        }
        hash.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
}
