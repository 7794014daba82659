//! Reading a module's directory as an engine would. The runner and `kubectl tf init` share this.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::model::tree::{self, File, Tree};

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

/// These files below `root`, with the contents of links and of the files whose names `is_wanted` accepts. Their ids say
/// nothing about their content.
pub fn read_tree(
    root: &Path,
    paths: impl Iterator<Item = PathBuf>,
    is_wanted: impl Fn(&str) -> bool,
) -> io::Result<Tree> {
    let mut tree = Tree::default();
    for path in paths {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        let name = path.strip_prefix(root).unwrap_or(&path).to_string_lossy().replace('\\', "/");
        let file = File::new(&name, &name, metadata.is_symlink());
        if file.is_link {
            tree.contents
                .insert(file.id.clone(), file.read(&name, path.read_link()?.as_os_str().as_encoded_bytes()));
        } else if metadata.is_file() && is_wanted(tree::file_name(&name)) {
            tree.contents.insert(file.id.clone(), file.read(&name, &fs::read(&path)?));
        }
        tree.files.insert(name, file);
    }
    Ok(tree)
}

/// The text of the nearest file of this name, in `directory` or above it as far as `root`.
pub fn nearest(root: &Path, directory: &Path, name: &str) -> Option<String> {
    let mut directories = directory.ancestors().take_while(|ancestor| ancestor.starts_with(root));
    directories
        .find_map(|ancestor| Some(String::from_utf8_lossy(&fs::read(ancestor.join(name)).ok()?).into_owned()))
}
