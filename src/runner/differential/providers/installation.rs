//! Packages that the run installs itself, and providers that it leaves to the engine.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use super::{BothPaths, message};
use crate::api::Operation;
use crate::model::run::record::{Fallback, Outcome};
use crate::runner::differential::case::{Case, module};
use crate::runner::differential::machine::{Build, run};
use crate::runner::workspace::files;

const NULL: &str = r#"resource "null_resource" "n" {}"#;

/// The unpacked package of the null provider in the machine's mirror, and its version.
fn null_package(paths: &BothPaths) -> (PathBuf, String) {
    let provider = paths.0.machine.directory("mirror/registry.terraform.io/hashicorp/null");
    let version = fs::read_dir(provider).unwrap().next().unwrap().unwrap();
    let package = fs::read_dir(version.path()).unwrap().next().unwrap().unwrap();
    (package.path(), version.file_name().into_string().unwrap())
}

/// The module with the lock file that the engine writes for what the mirror has now.
fn locked_by_the_engine(paths: &BothPaths) -> Case {
    let directory = paths.0.machine.directory("laptop");
    fs::write(directory.join("main.tf"), NULL).unwrap();
    let mirror = format!("-plugin-dir={}", paths.0.machine.directory("mirror").display());
    run(Build::TERRAFORM.command().current_dir(&directory).args(["init", &mirror]));
    module(NULL)
        .file(".terraform.lock.hcl", &fs::read_to_string(directory.join(".terraform.lock.hcl")).unwrap())
}

async fn assert_succeeds(paths: &mut BothPaths, case: &Case) {
    let (reported, record) = paths.run(true, Operation::Plan, case).await;
    assert_eq!((reported.outcome, record.fallbacks), (Some(Outcome::Succeeded), [].into()), "{}", record.log);
}

async fn assert_is_refused(paths: &mut BothPaths, case: &Case) {
    let (reported, record) = paths.compare_despite_fallbacks(Operation::Plan, case).await;
    assert_eq!(record.fallbacks, [Fallback::Installation].into());
    assert!(record.log.contains("doesn't match any of the checksums"), "{}", record.log);
    message(reported);
}

#[tokio::test]
async fn an_unpacked_package_must_have_the_lock_files_checksum() {
    let mut paths = BothPaths::new(Build::TERRAFORM).await;
    let (package, _) = null_package(&paths);
    // By bytes `a-b` sorts before `a/b`, and by components after.
    fs::create_dir(package.join("a")).unwrap();
    for name in ["a/b", "a-b"] {
        fs::write(package.join(name), name).unwrap();
    }
    let case = locked_by_the_engine(&paths);
    assert_succeeds(&mut paths, &case).await;
    fs::write(package.join("a/b"), "changed").unwrap();
    assert_is_refused(&mut paths, &case).await;
}

#[tokio::test]
async fn an_archive_must_have_either_of_the_lock_files_checksums() {
    let mut paths = BothPaths::new(Build::TERRAFORM).await;
    let (package, version) = null_package(&paths);
    let by_content = locked_by_the_engine(&paths);
    let platform = package.file_name().unwrap().to_str().unwrap();
    let archive =
        package.parent().unwrap().with_file_name(format!("terraform-provider-null_{version}_{platform}.zip"));
    let mut zip = zip::ZipWriter::new(fs::File::create(&archive).unwrap());
    let options = zip::write::SimpleFileOptions::default().compression_level(Some(1)).unix_permissions(0o755);
    for (path, _) in files::below(&package).unwrap() {
        zip.start_file(path.file_name().unwrap().to_str().unwrap(), options).unwrap();
        std::io::copy(&mut fs::File::open(path).unwrap(), &mut zip).unwrap();
    }
    zip.finish().unwrap();
    fs::remove_dir_all(package.parent().unwrap()).unwrap();
    let by_archive = |sha256: &str| {
        let lock = format!(
            "provider \"registry.terraform.io/hashicorp/null\" {{\nversion = \"{version}\"\nhashes = [\"zh:{sha256}\"]\n}}\n"
        );
        module(NULL).file(".terraform.lock.hcl", &lock)
    };

    assert_succeeds(&mut paths, &by_content).await;
    assert_succeeds(&mut paths, &by_archive(&run(Command::new("sha256sum").arg(&archive))[..64])).await;
    assert_is_refused(&mut paths, &by_archive(&"0".repeat(64))).await;
}

#[tokio::test]
async fn a_missing_provider_is_looked_for_in_the_real_mirror() {
    let mut paths = BothPaths::new(Build::TOFU).await;
    paths.failure(Operation::Plan, &module(r#"resource "absent_thing" "t" {}"#)).await;
    let log = paths.0.stored.record.lock().unwrap().log.clone();
    let last_attempt = log.rsplit("Initializing the backend").next().unwrap();
    assert!(last_attempt.contains(paths.0.machine.directory("mirror").to_str().unwrap()), "{log}");
}

#[tokio::test]
async fn a_shared_plugin_cache_gets_the_real_package_and_no_placeholder() {
    let mut paths = BothPaths::new(Build::TERRAFORM).await;
    let cache = paths.0.machine.directory("plugin-cache");
    assert_succeeds(&mut paths, &module(NULL).env("TF_PLUGIN_CACHE_DIR", cache.to_str().unwrap())).await;
    let cached = files::below(&cache).unwrap();
    let targets: Vec<_> = cached.iter().map(|(path, _)| path.canonicalize().unwrap()).collect();
    assert_eq!(targets, [null_package(&paths).0]);
}

#[tokio::test]
async fn a_provider_with_an_unknown_protocol_is_left_to_the_engine() {
    let mut paths = BothPaths::new(Build::TERRAFORM).await;
    let (executable, _) = files::below(&null_package(&paths).0).unwrap().remove(0);
    fs::remove_file(&executable).unwrap();
    fs::write(&executable, "#!/bin/sh\necho '1|7|unix|/nowhere|grpc|'\nexec sleep 60\n").unwrap();
    fs::set_permissions(executable, PermissionsExt::from_mode(0o755)).unwrap();
    let (_, record) = paths.compare_despite_fallbacks(Operation::Plan, &module(NULL)).await;
    assert_eq!(record.fallbacks, [Fallback::Protocol].into());
    assert!(record.log.contains("Plugin version: 7"), "{}", record.log);
}
