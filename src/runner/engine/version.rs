//! An engine's version, which decides what flags it takes.

/// The major and minor version.
pub type Version = (u64, u64);

/// An engine that does not report its version counts as the oldest.
pub fn minor(version: Option<&semver::Version>) -> Version {
    version.map(|version| (version.major, version.minor)).unwrap_or_default()
}
