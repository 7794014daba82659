//! An engine's version, which decides what flags it takes.

/// The major and minor version.
pub type Version = (u32, u32);

pub fn parse_version(text: &str) -> Option<Version> {
    let mut numbers = text.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}
