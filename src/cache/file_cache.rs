//! The cache's files. Each file is written by one request at a time, and appears atomically.

use std::collections::HashMap;
use std::fs::{self, File, FileTimes};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use tokio::sync::Mutex;
use tracing::{info, warn};

const UNFINISHED: &str = ".unfinished";

pub struct FileCache {
    directory: PathBuf,
    max_bytes: u64,
    file_locks: Mutex<HashMap<String, Weak<Mutex<()>>>>,
}

impl FileCache {
    pub fn open(directory: PathBuf, max_bytes: u64) -> io::Result<Self> {
        let directory = directory.join("providers");
        fs::create_dir_all(&directory)?;
        for entry in fs::read_dir(&directory)? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(Self { directory, max_bytes, file_locks: Mutex::default() })
    }

    /// Opens the file, after having `make` write it if it is absent or older than `max_age`. If `make` fails,
    /// an outdated file is used.
    pub async fn get<F>(
        &self,
        name: &str,
        max_age: Duration,
        make: impl FnOnce(PathBuf) -> F,
    ) -> Result<File, String>
    where
        F: Future<Output = Result<(), String>>,
    {
        let file_lock = self.file_lock(name).await;
        let _guard = file_lock.lock().await;
        let path = self.directory.join(name);
        let age = fs::metadata(&path)
            .and_then(|metadata| metadata.modified())
            .map(|modified| modified.elapsed().unwrap_or_default());
        if !age.as_ref().is_ok_and(|age| *age <= max_age) {
            let new =
                tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(&self.directory).map_err(explain)?;
            match make(new.path().into()).await {
                Ok(()) => {
                    new.as_file().sync_all().map_err(explain)?;
                    new.persist(&path).map_err(|failure| explain(failure.error))?;
                    self.make_room(&path).map_err(explain)?;
                }
                Err(why) if age.is_ok() => {
                    warn!("keeping the old {name}: {why}");
                    File::open(&path)
                        .and_then(|file| file.set_modified(SystemTime::now()))
                        .map_err(explain)?;
                }
                Err(why) => return Err(why),
            }
        }
        self.get_existing(name).map_err(explain)
    }

    pub fn get_existing(&self, name: &str) -> io::Result<File> {
        let file = File::open(self.directory.join(name))?;
        file.set_times(FileTimes::new().set_accessed(SystemTime::now()))?;
        Ok(file)
    }

    async fn file_lock(&self, name: &str) -> Arc<Mutex<()>> {
        let mut file_locks = self.file_locks.lock().await;
        file_locks.retain(|_, lock| lock.strong_count() > 0);
        let file_lock = file_locks.get(name).and_then(Weak::upgrade).unwrap_or_default();
        file_locks.insert(name.into(), Arc::downgrade(&file_lock));
        file_lock
    }

    /// Removes the least recently used files. A file that is being sent is still sent in full.
    fn make_room(&self, newest: &Path) -> io::Result<()> {
        let entries = fs::read_dir(&self.directory)?.flatten();
        let finished = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with(UNFINISHED));
        let mut files: Vec<_> =
            finished.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))).collect();
        files.sort_by_key(|(_, metadata)| metadata.accessed().ok());
        let mut size: u64 = files.iter().map(|(_, metadata)| metadata.len()).sum();
        for (path, metadata) in files.iter().filter(|(path, _)| path != newest) {
            if size > self.max_bytes {
                info!("making room: removing {}", path.display());
                fs::remove_file(path)?;
                size -= metadata.len();
            }
        }
        Ok(())
    }
}

fn explain(error: io::Error) -> String {
    format!("the cache's disk fails: {error}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `content` is what the origin has, if it answers.
    async fn get(
        file_cache: &FileCache,
        name: &str,
        max_age: Duration,
        content: Option<&str>,
    ) -> Result<String, String> {
        let make = async |path| {
            fs::write(path, content.unwrap_or("half")).unwrap();
            tokio::task::yield_now().await;
            content.map(drop).ok_or(String::from("down"))
        };
        file_cache.get(name, max_age, make).await.map(|file| io::read_to_string(file).unwrap())
    }

    #[tokio::test]
    async fn a_file_is_made_once_and_a_failure_leaves_the_old_one_or_none() {
        let directory = tempfile::tempdir().unwrap();
        let file_cache = &FileCache::open(directory.path().into(), 100).unwrap();
        assert_eq!(get(file_cache, "a", Duration::MAX, None).await, Err("down".into()));
        let both = tokio::join!(
            get(file_cache, "a", Duration::MAX, Some("first")),
            get(file_cache, "a", Duration::MAX, Some("second"))
        );
        assert_eq!(both, (Ok("first".into()), Ok("first".into())));
        File::open(file_cache.directory.join("a")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert_eq!(get(file_cache, "a", Duration::from_secs(60), None).await.unwrap(), "first");
        File::open(file_cache.directory.join("a")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert_eq!(get(file_cache, "a", Duration::from_secs(60), Some("third")).await.unwrap(), "third");
    }

    #[tokio::test]
    async fn what_was_used_longest_ago_makes_room() {
        let directory = tempfile::tempdir().unwrap();
        let file_cache = &FileCache::open(directory.path().into(), 8).unwrap();
        for name in ["a", "b", "a", "c"] {
            file_cache
                .get(name, Duration::MAX, async |path| fs::write(path, "four").map_err(explain))
                .await
                .unwrap();
        }
        assert_eq!(["a", "b", "c"].map(|name| file_cache.directory.join(name).exists()), [true, false, true]);
    }
}
