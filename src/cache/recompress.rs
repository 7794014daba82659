//! A copy of a provider's archive that is quicker to unpack.
//!
//! A registry's archives use Deflate, and inflating a large provider is a third of a run's work. The copy has
//! the same files in Zstandard. Its comment is the `h1:` checksum of those files, which is all that a lock file
//! can say about the copy.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::model::module::providers::{MAX_UNPACKED_PACKAGE, h1_checksum};

const CHUNK: usize = 256 << 10;

pub fn write(original: impl Read + Seek, copy: impl Write + Seek) -> io::Result<()> {
    let mut original = ZipArchive::new(BufReader::with_capacity(CHUNK, original))?;
    let mut copy = ZipWriter::new(BufWriter::with_capacity(CHUNK, copy));
    let options = SimpleFileOptions::DEFAULT
        .compression_method(CompressionMethod::Zstd)
        .compression_level(Some(1))
        .large_file(true);
    let mut files = Vec::new();
    let mut room = MAX_UNPACKED_PACKAGE;
    let mut chunk = vec![0; CHUNK];
    for index in 0..original.len() {
        let mut file = original.by_index(index)?;
        if file.is_symlink() {
            return Err(io::Error::other("it has a symbolic link"));
        }
        let name = file.name_raw().to_vec();
        let options = options.unix_permissions(file.unix_mode().unwrap_or_default());
        if file.is_dir() {
            copy.add_directory(String::from_utf8_lossy(&name), options)?;
            continue;
        }
        copy.start_file(String::from_utf8_lossy(&name), options)?;
        let mut hash = Sha256::new();
        while let length @ 1.. = file.read(&mut chunk)? {
            room = room.checked_sub(length as u64).ok_or_else(|| io::Error::other("it is too large"))?;
            hash.update(&chunk[..length]);
            copy.write_all(&chunk[..length])?;
        }
        files.push((name, hex::encode(hash.finalize())));
    }
    copy.set_comment(h1_checksum(files))?;
    copy.finish()?.flush()
}

/// Leaves the file at its start.
pub fn checksum(mut copy: &File) -> io::Result<String> {
    let checksum = String::from_utf8_lossy(ZipArchive::new(copy)?.comment()).into_owned();
    copy.rewind().map(|()| checksum)
}
