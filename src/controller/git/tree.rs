//! Reading a commit's files in two fetches: one for their names, and one for the content of the modules' files.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};

use super::command::Clone;
use crate::model::tree::{File, Tree};

/// With these limits, a tree takes about as much memory as git may while it fetches.
const MAX_FILES: usize = 250_000;
const MAX_NAMES_MIB: usize = 24;
const MAX_FILE_MIB: u64 = 8;
const MAX_CONTENT_MIB: u64 = 64;
/// Each is an argument of one command.
const BLOBS_PER_FETCH: usize = 10_000;
const LINK_MODE: &str = "120000";
const SUBMODULE: &str = "160000 commit";

impl Clone<'_> {
    /// Anything but the whole tree is an error, which is a sentence.
    pub async fn read_tree(&mut self, commit: &str) -> Result<Tree, String> {
        self.fetch_commit(commit).await?;
        let listing = self.output(&["ls-tree", "-r", "-z", commit], "").await?;
        let files = in_another_thread(move || read_listing(listing)).await?;

        let tree = Tree { files, ..Tree::default() };
        let needed = tree.files_to_read().filter(|(_, file)| !file.id.contains(SUBMODULE));
        let needed: BTreeMap<_, _> = needed.map(|(path, file)| (file.id.clone(), path.clone())).collect();
        let blobs = Vec::from_iter(needed.keys().filter_map(|id| id.split(' ').next_back()));
        for blobs in blobs.chunks(BLOBS_PER_FETCH) {
            // Without --refetch, the server would assume that a clone with the commit has its files too.
            self.fetch(blobs, &["--refetch", "--filter=blob:none", "--no-write-fetch-head"]).await?;
        }
        let names: String = blobs.iter().flat_map(|blob| [blob, "\n"]).collect();
        let batch = self.output(&["cat-file", "--batch=%(objectsize)", "--buffer"], &names).await?;
        in_another_thread(move || read_contents(tree, needed.into_values(), batch)).await
    }
}

async fn in_another_thread<T: Send + 'static>(
    read: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, String> {
    let result = tokio::task::spawn_blocking(read).await.map_err(io::Error::other).flatten();
    result.map_err(|error| format!("The repository cannot be listed: {error}."))
}

/// Each entry is `MODE TYPE ID`, a tab, and a path.
fn read_listing(listing: impl BufRead) -> io::Result<BTreeMap<String, File>> {
    let mut files = BTreeMap::new();
    let mut bytes = 0;
    for entry in listing.split(0) {
        let entry = entry?;
        let entry = String::from_utf8_lossy(&entry);
        let (id, path) = entry.split_once('\t').ok_or(io::ErrorKind::UnexpectedEof)?;
        bytes += path.len();
        if files.len() == MAX_FILES || bytes > MAX_NAMES_MIB << 20 {
            return Err(io::Error::other(format!(
                "it has over {MAX_FILES} files, or {MAX_NAMES_MIB} MiB of names"
            )));
        }
        files.insert(path.into(), File::new(path, id, id.starts_with(LINK_MODE)));
    }
    Ok(files)
}

/// For each path, `batch` has a line with the size, the content, and a line break.
fn read_contents(
    mut tree: Tree,
    paths: impl Iterator<Item = String>,
    mut batch: impl BufRead,
) -> io::Result<Tree> {
    let mut total = 0;
    for path in paths {
        let mut line = String::new();
        batch.read_line(&mut line)?;
        let size: u64 =
            line.trim().parse().map_err(|_| io::Error::other(format!("the server has not sent {path:?}")))?;
        total += size;
        if size > MAX_FILE_MIB << 20 || total > MAX_CONTENT_MIB << 20 {
            let limits =
                format!("a module's file may have {MAX_FILE_MIB} MiB, and all of them {MAX_CONTENT_MIB}");
            return Err(io::Error::other(format!("{limits}, which {path:?} exceeds")));
        }
        let mut bytes = Vec::new();
        batch.by_ref().take(size).read_to_end(&mut bytes)?;
        batch.read_exact(&mut [0])?;
        if let Some(file) = tree.files.get(&path) {
            tree.contents.insert(file.id.clone(), file.read(&path, &bytes));
        }
    }
    Ok(tree)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::git::command::Remote;
    use crate::controller::settings::Settings;
    use crate::model::data::Files;
    use crate::model::source::git_credentials::Credentials;
    use crate::remote::git_daemon::Repository;

    #[tokio::test]
    async fn a_commit_is_read_whole_whether_or_not_the_server_can_filter() {
        let repository = Repository::serve().await;
        std::fs::create_dir(repository.path().join("é app")).unwrap();
        std::os::unix::fs::symlink("../shared.tf", repository.path().join("é app/link.tf")).unwrap();
        repository.git("add --all");
        repository.commit("README.md", b"unread");
        let commit = repository.commit("shared.tf", b"module \"m\" { source = \"./m\" }");
        for can_filter in [false, true] {
            repository.git(&format!("config uploadpack.allowFilter {can_filter}"));
            let credentials = Credentials { files: &Files::new(), url: None };
            let remote = Remote::new(&repository.url, credentials, None, "", &Settings::for_tests()).unwrap();
            let mut clone = remote.empty_clone(&commit).await.unwrap();
            let tree = clone.read_tree(&commit).await.unwrap();
            assert_eq!((tree.files.len(), tree.contents.len()), (3, 2));
            assert!(tree.modules()["é app"].calls.contains("é app/m"));
            assert!(clone.read_tree(&"1".repeat(40)).await.is_err());
        }
    }

    #[test]
    fn content_that_is_missing_or_cut_short_is_an_error() {
        for batch in ["", "0123 missing\n", "5\nab", "2\nab"] {
            let read = read_contents(Tree::default(), ["a.tf".to_owned()].into_iter(), batch.as_bytes());
            assert!(read.is_err(), "{batch:?}");
        }
    }
}
