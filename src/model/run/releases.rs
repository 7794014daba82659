//! The engines' own releases: where their files are, and what those files say.

use std::collections::BTreeMap;

use semver::Version;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::tool::Tool;
use crate::model::source::constraint::Constraint;

const TERRAFORM_RELEASES: &str = "https://releases.hashicorp.com/terraform";
const OPENTOFU_RELEASES: &str = "https://github.com/opentofu/opentofu/releases/download";
const OPENTOFU_INDEX: &str = "https://get.opentofu.org/tofu/api.json";
const TERRAGRUNT_RELEASES: &str = "https://github.com/gruntwork-io/terragrunt/releases/download";
const TERRAGRUNT_INDEX: &str =
    "https://api.github.com/repos/gruntwork-io/terragrunt/git/matching-refs/tags/v";

/// Where a run downloads a version that neither its image nor the chart has.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Releases {
    pub engine: Tool,
    /// The URL that has a directory for each version.
    base: String,
    /// The URL of the list of all versions.
    pub index: String,
}

/// The files of one version, for one CPU architecture.
#[derive(Debug, PartialEq)]
pub struct Release {
    /// The URL of the program, or of the archive that holds it.
    pub archive: String,
    /// The URL of the list of checksums.
    pub sums: String,
}

/// The oldest version that is tested, and so the oldest that a run downloads unless the chart lists it.
pub fn oldest(engine: Tool) -> Version {
    match engine {
        Tool::Terraform => Version::new(1, 3, 0),
        Tool::OpenTofu => Version::new(1, 9, 0),
        Tool::Terragrunt => Version::new(1, 0, 0),
    }
}

impl Releases {
    pub fn new(engine: Tool, mirror: Option<&str>) -> Self {
        let mirror = mirror.map(|url| url.trim_end_matches('/'));
        let (base, index) = match (engine, mirror) {
            (Tool::Terraform, _) => {
                let base = mirror.unwrap_or(TERRAFORM_RELEASES);
                (base, format!("{base}/index.json"))
            }
            (Tool::OpenTofu, Some(base)) => (base, format!("{base}/api.json")),
            (Tool::OpenTofu, None) => (OPENTOFU_RELEASES, OPENTOFU_INDEX.into()),
            (Tool::Terragrunt, Some(base)) => (base, format!("{base}/tags.json")),
            (Tool::Terragrunt, None) => (TERRAGRUNT_RELEASES, TERRAGRUNT_INDEX.into()),
        };
        Self { engine, base: base.into(), index }
    }

    pub fn is_https(&self) -> bool {
        self.base.starts_with("https:")
    }

    pub fn release(&self, version: &Version, arch: &str) -> Release {
        // OpenTofu also publishes a `.zip`, but its specification for mirrors requires only the `.tar.gz`.
        let (tag, extension) = match self.engine {
            Tool::Terraform => (version.to_string(), "zip"),
            Tool::OpenTofu => (format!("v{version}"), "tar.gz"),
            Tool::Terragrunt => {
                let directory = format!("{}/v{version}", self.base);
                return Release {
                    archive: format!("{directory}/terragrunt_linux_{arch}"),
                    sums: format!("{directory}/SHA256SUMS"),
                };
            }
        };
        let stem = format!("{}/{tag}/{}_{version}", self.base, self.engine.program());
        Release { archive: format!("{stem}_linux_{arch}.{extension}"), sums: format!("{stem}_SHA256SUMS") }
    }

    /// The version to download, if that is known without the index: the one that `wanted` names, or else the
    /// one that was chosen before.
    pub fn known<'a>(&self, wanted: &'a Constraint, kept: Option<&'a Version>) -> Option<&'a Version> {
        wanted.exact().into_iter().chain(kept).find(|version| self.fits(wanted, version))
    }

    /// The newest stable version in the index that fits.
    pub fn newest(&self, wanted: &Constraint, index: &[u8]) -> serde_json::Result<Option<Version>> {
        let names = version_names(self.engine, index)?;
        let versions = names.iter().filter_map(|name| name.parse::<Version>().ok());
        let stable = versions.filter(|version| version.pre.is_empty() && version.build.is_empty());
        // Recent versions of OpenTofu accept any `required_version`, but `~> 1.9.0` still asks for a 1.9.
        let as_written = wanted.as_written();
        Ok(stable
            .filter(|version| self.fits(wanted, version))
            .max_by_key(|version| (as_written.allows(version), version.clone())))
    }

    fn fits(&self, wanted: &Constraint, version: &Version) -> bool {
        wanted.allows(version) && *version >= oldest(self.engine)
    }
}

impl Release {
    /// The archive's SHA-256, from the text of the list of checksums, which is as `sha256sum` writes it.
    pub fn checksum_in<'a>(&self, sums: &'a str) -> Option<&'a str> {
        let archive = self.archive.rsplit('/').next()?;
        sums.trim_start_matches('\u{feff}').lines().find_map(|line| {
            let (sum, name) = line.trim().split_once(char::is_whitespace)?;
            let is_sha256 = sum.len() == 64 && sum.bytes().all(|digit| digit.is_ascii_hexdigit());
            (is_sha256 && name.trim_start().trim_start_matches('*') == archive).then_some(sum)
        })
    }
}

fn version_names(engine: Tool, index: &[u8]) -> serde_json::Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Index<T> {
        versions: T,
    }
    #[derive(Deserialize)]
    struct Entry {
        id: String,
    }
    #[derive(Deserialize)]
    struct Tag {
        r#ref: String,
    }
    Ok(match engine {
        Tool::Terraform => {
            let index: Index<BTreeMap<String, IgnoredAny>> = serde_json::from_slice(index)?;
            index.versions.into_keys().collect()
        }
        Tool::OpenTofu => {
            let index: Index<Vec<Entry>> = serde_json::from_slice(index)?;
            index.versions.into_iter().map(|entry| entry.id).collect()
        }
        Tool::Terragrunt => {
            let tags: Vec<Tag> = serde_json::from_slice(index)?;
            tags.into_iter().map(|tag| tag.r#ref.trim_start_matches("refs/tags/v").to_owned()).collect()
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn constraint(text: &str) -> Constraint {
        text.parse().unwrap()
    }

    #[test]
    fn the_files_are_where_each_project_publishes_them() {
        let urls = |engine, mirror| {
            let releases = Releases::new(engine, mirror);
            let Release { archive, sums } = releases.release(&Version::new(1, 9, 1), "arm64");
            [releases.index, archive, sums]
        };
        assert_eq!(
            urls(Tool::Terraform, None),
            [
                "https://releases.hashicorp.com/terraform/index.json",
                "https://releases.hashicorp.com/terraform/1.9.1/terraform_1.9.1_linux_arm64.zip",
                "https://releases.hashicorp.com/terraform/1.9.1/terraform_1.9.1_SHA256SUMS",
            ]
        );
        assert_eq!(
            urls(Tool::OpenTofu, None),
            [
                "https://get.opentofu.org/tofu/api.json",
                "https://github.com/opentofu/opentofu/releases/download/v1.9.1/tofu_1.9.1_linux_arm64.tar.gz",
                "https://github.com/opentofu/opentofu/releases/download/v1.9.1/tofu_1.9.1_SHA256SUMS",
            ]
        );
        for engine in [Tool::Terraform, Tool::OpenTofu] {
            for url in urls(engine, Some("https://mirror.test/a/")) {
                assert!(url.starts_with("https://mirror.test/a/") && !url.contains("a//"), "{url}");
            }
        }
    }

    #[test]
    fn an_exact_version_or_an_earlier_choice_needs_no_index() {
        for (wanted, kept, expected) in [
            ("1.5.7", "1.5.2", Some("1.5.7")),
            ("1.16.0-rc1", "1.5.2", Some("1.16.0-rc1")),
            ("~> 1.5.0", "1.5.2", Some("1.5.2")),
            ("~> 1.6.0", "1.5.2", None),
            ("< 1.5", "1.2.9", None),
            ("1.5.7, >= 1.6", "1.5.7", None),
        ] {
            let (wanted, kept) = (constraint(wanted), kept.parse().unwrap());
            let known = Releases::new(Tool::Terraform, None).known(&wanted, Some(&kept));
            assert_eq!(known.map(ToString::to_string).as_deref(), expected, "{wanted}");
        }
    }

    #[test]
    fn a_range_takes_the_newest_stable_release_that_fits() {
        let newest = |engine, wanted: Constraint, index: &serde_json::Value| {
            let found = Releases::new(engine, None).newest(&wanted, index.to_string().as_bytes());
            found.unwrap().map(|version| version.to_string()).unwrap_or_default()
        };
        let names = ["1.2.9", "1.9.2", "1.9.10", "1.9.11+ent", "1.10.0", "1.12.1", "1.13.0-rc1", "next"];
        let of_terraform =
            json!({"versions": BTreeMap::from(names.map(|name| (name, json!({"builds": []}))))});
        let of_tofu = json!({"versions": names.map(|name| json!({"id": name, "files": []}))});
        for (wanted, expected) in [("~> 1.9.0", "1.9.10"), (">= 1.10", "1.12.1"), ("< 1.9", ""), ("> 2", "")]
        {
            assert_eq!(newest(Tool::Terraform, constraint(wanted), &of_terraform), expected, "{wanted}");
            assert_eq!(newest(Tool::OpenTofu, constraint(wanted), &of_tofu), expected, "{wanted}");
        }
        for (required, expected) in [("~> 1.9.0", "1.9.10"), ("1.5.7", "1.12.1")] {
            let wanted = constraint(required).ignored_since(&Version::new(1, 12, 0));
            assert_eq!(newest(Tool::OpenTofu, wanted, &of_tofu), expected, "{required}");
        }
    }

    #[test]
    fn only_the_line_for_the_archive_gives_its_checksum() {
        let release = Releases::new(Tool::OpenTofu, None).release(&Version::new(1, 9, 1), "amd64");
        let (ours, other) = ("a".repeat(64), "b".repeat(64));
        let name = "tofu_1.9.1_linux_amd64.tar.gz";
        for sums in
            [format!("{other}  {name}.sig\n\n{ours}  {name}\n"), format!("\u{feff}{ours} *{name}\r\n")]
        {
            assert_eq!(release.checksum_in(&sums), Some(&*ours), "{sums}");
        }
        for sums in [String::new(), format!("{other}  old_{name}"), format!("abc  {name}"), "<html>".into()] {
            assert_eq!(release.checksum_in(&sums), None, "{sums}");
        }
    }
}
