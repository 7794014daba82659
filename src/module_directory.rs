//! Reading a module's directory as an engine would. The runner and `kubectl tf init` share this.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

const EXTENSIONS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];

/// The text of each file that the engine will load, by name.
pub fn read(directory: &Path, is_tofu: bool) -> io::Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut extensions = EXTENSIONS.iter().filter(|extension| is_tofu || !extension.contains("tofu"));
        if !name.starts_with('.') && extensions.any(|extension| name.ends_with(extension)) && path.is_file() {
            files.insert(name, String::from_utf8_lossy(&fs::read(path)?).into_owned());
        }
    }
    // OpenTofu ignores `a.tf` if there is an `a.tofu`.
    let hidden: Vec<_> =
        files.keys().filter(|name| name.contains(".tofu")).map(|name| name.replace(".tofu", ".tf")).collect();
    files.retain(|name, _| !hidden.contains(name));
    Ok(files)
}

/// The text of the nearest file of this name, in `directory` or above it as far as `root`.
pub fn nearest(root: &Path, directory: &Path, name: &str) -> Option<String> {
    let mut directories = directory.ancestors().take_while(|ancestor| ancestor.starts_with(root));
    directories
        .find_map(|ancestor| Some(String::from_utf8_lossy(&fs::read(ancestor.join(name)).ok()?).into_owned()))
}
