//! Compressing and decompressing in memory.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

pub fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}

/// At most the first `limit` bytes, or as many as can be read.
pub fn gunzip(packed: &[u8], limit: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = GzDecoder::new(packed).take(limit).read_to_end(&mut bytes);
    bytes
}
