//! Fetching a module from a registry. The engine does the download, since it knows the protocol, the
//! credentials, and all the locations that a registry may give for the code.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::archive::{MAX_ENTRIES, MAX_UNPACKED};
use crate::api::Reason;
use crate::model::source::registry::Module;
use crate::runner::error::Abort;
use crate::runner::process::{Line, Program};
use crate::runner::report::transcript::Transcript;
use crate::runner::workspace::files;

const NAME: &str = "source";
const MISSING: &str = "no-such-directory";
const SIZE_CHECK: Duration = Duration::from_millis(250);

#[derive(Debug, PartialEq)]
pub struct Download {
    pub version: String,
    /// Where the registry says that the module is within the package.
    pub subdirectory: PathBuf,
}

/// `engine` works in `caller`, which must not exist.
pub async fn fetch(
    engine: &Program<'_>,
    transcript: &RefCell<Transcript>,
    module: &Module,
    version: Option<&str>,
    caller: &Path,
    directory: &Path,
) -> Result<Download, Abort> {
    // The engine downloads the package and then fails because this directory is missing. So the engine never
    // validates the module, which may need variables or another engine version.
    let mut call = json!({"source": format!("{}//{MISSING}", module.address)});
    if let Some(version) = version.or(module.version.as_deref()) {
        call["version"] = json!(version);
    }
    fs::create_dir(caller)?;
    fs::write(caller.join("main.tf.json"), json!({"module": {NAME: call}}).to_string())?;
    // The engine downloads an archive to a temporary file first.
    let env =
        [("TMPDIR".into(), caller.display().to_string()), ("CHECKPOINT_DISABLE".into(), "1".into())].into();
    let mut output = Vec::new();
    let on_line = |line| match line {
        Line::Out(bytes) => output.push(String::from_utf8_lossy(&bytes).trim().to_owned()),
        Line::Err(_) => transcript.borrow_mut().read(&line),
    };
    let status = tokio::select! {
        status = engine.run(&["get", "-no-color"], Some(&env), on_line) => status?,
        refusal = until_too_large(caller) => return Err(refusal),
    };
    let download = read_download(&output).ok_or(Abort::Exited(Reason::SourceFailed, status))?;
    *transcript.borrow_mut() = Transcript::default();
    transcript.borrow_mut().write(&format!("\n== fetch\nDownloaded {} {}", module.address, download.version));
    fs::rename(caller.join(".terraform/modules").join(NAME), directory)?;
    files::remove(caller)?;
    check_size(directory).map(|()| download)
}

/// A failed `get` leaves no list of modules, so its output is parsed. The output is the same in all versions.
fn read_download(output: &[String]) -> Option<Download> {
    let begun = format!(" for {NAME}...");
    let ended = format!("- {NAME} in .terraform/modules/{NAME}/");
    let version = output
        .iter()
        .find_map(|line| line.strip_prefix("Downloading ")?.strip_suffix(&begun)?.rsplit(' ').next())?;
    let subdirectory = output.iter().find_map(|line| line.strip_prefix(&ended)?.strip_suffix(MISSING))?;
    Some(Download { version: version.into(), subdirectory: subdirectory.into() })
}

async fn until_too_large(directory: &Path) -> Abort {
    loop {
        tokio::time::sleep(SIZE_CHECK).await;
        if let Err(refusal) = check_size(directory) {
            return refusal;
        }
    }
}

fn check_size(directory: &Path) -> Result<(), Abort> {
    // The engine may remove what is being listed.
    let found = files::below(directory).unwrap_or_default();
    if found.len() > MAX_ENTRIES
        || found.iter().map(|(_, metadata)| metadata.len()).sum::<u64>() > MAX_UNPACKED
    {
        let message =
            format!("The module is over the limit of {} MiB or {MAX_ENTRIES} files.", MAX_UNPACKED >> 20);
        return Err(Abort::failed(Reason::SourceFailed, message));
    }
    Ok(())
}
