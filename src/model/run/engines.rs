//! The engine versions that the chart offers, and which of them a run takes.

use semver::Version;
use serde::{Deserialize, Serialize};

use super::releases::Releases;
use super::tool::Tool;
use crate::model::source::constraint::Constraint;
use crate::text;

/// One entry of the chart's `engines`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Offer {
    pub engine: Tool,
    pub version: Version,
    /// The CPU architecture that the offer is for, as Kubernetes names it. Unset means any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arch: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Origin {
    Image { image: String },
    Download { url: String, sha256: String },
}

/// What a run may choose from, besides the engine in its own image.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Engines {
    pub offered: Vec<Offer>,
    /// The version that was chosen before.
    pub kept: Option<Version>,
    /// The version that the pod has copied out of an image.
    pub copied: Option<Version>,
    /// This engine has applied the Configuration before, at version `kept` if that is known.
    #[serde(default, rename = "isApplied", skip_serializing_if = "std::ops::Not::not")]
    pub is_applied: bool,
    /// The last apply downloaded `kept` from the engine's releases.
    #[serde(default, rename = "wasDownloaded", skip_serializing_if = "std::ops::Not::not")]
    pub was_downloaded: bool,
    /// Where to download a version if no other fits. `None` if the chart forbids that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub releases: Option<Releases>,
}

impl Offer {
    pub fn image(&self) -> Option<&str> {
        if let Origin::Image { image } = &self.origin { Some(image) } else { None }
    }
}

impl Engines {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What the version file with this text asks of a run. While the chart lists no version, a Configuration that the
    /// image's engine has applied keeps that engine, unless the file allows the applied version or asks for a newer one
    /// that can be downloaded. An older version may be unable to read the state.
    pub fn pinned_by(&self, version_file: &str) -> Result<Constraint, String> {
        let pinned = read_version_file(version_file);
        let is_safe = pinned.as_ref().ok().zip(self.kept.as_ref()).is_some_and(|(constraint, kept)| {
            constraint.allows(kept) || (self.releases.is_some() && constraint.requires_newer_than(kept))
        });
        if self.offered.is_empty() && self.is_applied && !self.was_downloaded && !is_safe {
            Ok(Constraint::default())
        } else {
            pinned
        }
    }

    /// What was applied by a version that is no longer to be had must still be destroyed. So a destroy follows the
    /// version file only to download the version of the last apply again.
    pub fn destroy_reads_version_file(&self) -> bool {
        self.was_downloaded && self.releases.is_some()
    }

    /// The earlier choice if it still fits, or else `default`, or else the newest. `None` stands for `default`.
    /// An error lists the available versions.
    pub fn choose(
        &self,
        wanted: &Constraint,
        default: Option<&Version>,
        arch: &str,
    ) -> Result<Option<&Offer>, String> {
        let usable =
            || self.offered.iter().filter(|offer| offer.arch.as_ref().is_none_or(|only| only == arch));
        let fitting = || usable().filter(|offer| wanted.allows(&offer.version));
        match fitting()
            .find(|offer| Some(&offer.version) == self.kept.as_ref() && Some(&offer.version) != default)
        {
            Some(kept) => Ok(Some(kept)),
            None if default.is_some_and(|version| wanted.allows(version)) => Ok(None),
            None => fitting().max_by_key(|offer| &offer.version).map(Some).ok_or_else(|| {
                let mut versions: Vec<_> = usable().map(|offer| &offer.version).chain(default).collect();
                versions.sort();
                versions.dedup();
                let versions: Vec<_> = versions.iter().rev().map(ToString::to_string).collect();
                if versions.is_empty() { "none".into() } else { text::list(&versions, 30) }
            }),
        }
    }
}

/// What a `.terraform-version` or `.opentofu-version` asks for. The version managers' keywords leave the
/// choice to `required_version`.
pub fn read_version_file(text: &str) -> Result<Constraint, String> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    match lines.filter_map(|line| line.split('#').next()).map(str::trim).find(|line| !line.is_empty()) {
        Some(line) if !line.starts_with("latest") && line != "min-required" => line.parse(),
        _ => Ok(Constraint::default()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn choice(wanted: &str, kept: Option<&str>) -> Result<String, String> {
        let offer = |version| json!({"engine": "terraform", "version": version, "image": "i"});
        let for_arm =
            json!({"engine": "terraform", "version": "1.9.9", "arch": "arm64", "url": "u", "sha256": "s"});
        let offered = json!([offer("1.5.7"), offer("1.9.8"), offer("1.9.2"), offer("1.16.0"), for_arm]);
        let engines: Engines = serde_json::from_value(json!({"offered": offered, "kept": kept})).unwrap();
        let chosen = engines.choose(&wanted.parse().unwrap(), Some(&Version::new(1, 15, 5)), "amd64")?;
        Ok(chosen.map_or("default".into(), |offer| offer.version.to_string()))
    }

    #[test]
    fn a_choice_stays_for_as_long_as_it_fits_and_is_offered() {
        for (wanted, kept, expected) in [
            (">= 1", None, "default"),
            (">= 1", Some("1.15.5"), "default"),
            (">= 1", Some("1.5.7"), "1.5.7"),
            (">= 1", Some("1.4.0"), "default"),
            ("~> 1.9.0", None, "1.9.8"),
            ("~> 1.9.0", Some("1.9.2"), "1.9.2"),
            ("~> 1.9.0", Some("1.5.7"), "1.9.8"),
        ] {
            assert_eq!(choice(wanted, kept).unwrap(), expected, "{wanted} {kept:?}");
        }
        assert_eq!(choice("1.9.9", None).unwrap_err(), "1.16.0, 1.15.5, 1.9.8, 1.9.2, 1.5.7");
    }

    #[test]
    fn a_version_file_takes_no_state_from_the_images_engine_to_an_older_one() {
        for (file, kept, was_downloaded, may_download, is_heeded) in [
            ("1.5.7", Some("1.15.5"), false, true, false),
            ("1.5.7", None, false, true, false),
            ("1.15.5", Some("1.15.5"), false, true, true),
            ("1.16.0", Some("1.15.5"), false, true, true),
            ("1.16.0", Some("1.15.5"), false, false, false),
            // To ignore the file here would be to change to the image's engine unasked.
            ("1.5.5", Some("1.5.7"), true, true, true),
            ("1.6.6", Some("1.5.7"), true, false, true),
        ] {
            let engines = Engines {
                kept: kept.map(|version| version.parse().unwrap()),
                is_applied: true,
                was_downloaded,
                releases: may_download.then(|| Releases::new(Tool::Terraform, None)),
                ..Engines::default()
            };
            assert_eq!(engines.pinned_by(file) == file.parse(), is_heeded, "{file} {engines:?}");
        }
    }

    #[test]
    fn a_version_file_is_read_however_it_was_saved() {
        for text in ["1.9.8", "\u{feff}1.9.8\r\n", "# pinned\n\n 1.9.8 # until May\n"] {
            assert_eq!(read_version_file(text).unwrap().to_string(), "1.9.8");
        }
        for text in ["", "latest:^1.9", "latest-allowed", "min-required\n"] {
            assert_eq!(read_version_file(text), Ok(Constraint::default()));
        }
        assert!(read_version_file("terraform 1.9.8").is_err());
    }
}
