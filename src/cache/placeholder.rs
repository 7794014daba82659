//! The package that stands in for a provider while the engine chooses a version. The run then fetches the real one.

use std::io::Cursor;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

use crate::model::module::providers::placeholder_name;

/// The same bytes each time.
pub fn archive(type_: &str) -> Result<Vec<u8>, String> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(placeholder_name(type_), SimpleFileOptions::DEFAULT).map_err(|error| error.to_string())?;
    zip.finish().map(Cursor::into_inner).map_err(|error| error.to_string())
}

/// A version's list of archives, with the placeholder's checksum for each platform.
pub fn listing(mut real: Value, type_: &str) -> Result<Value, String> {
    let hashes = json!([format!("zh:{}", hex::encode(Sha256::digest(archive(type_)?)))]);
    for archive in real["archives"].as_object_mut().into_iter().flat_map(|archives| archives.values_mut()) {
        archive["hashes"] = hashes.clone();
    }
    Ok(real)
}
