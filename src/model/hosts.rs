//! The chart's lists of hosts that the controller may reach for a tenant.

/// `host` includes its port, unless the port is the scheme's default. A pattern is a host, or `*.` and a
/// domain.
pub fn allows(patterns: &[String], host: &str) -> bool {
    let plain = |text: &str| text.trim().trim_end_matches('.').to_ascii_lowercase();
    let host = plain(host);
    patterns.iter().map(|pattern| plain(pattern)).any(|pattern| match pattern.strip_prefix('*') {
        Some(suffix) => suffix.starts_with('.') && host.ends_with(suffix),
        None => pattern == host,
    })
}
