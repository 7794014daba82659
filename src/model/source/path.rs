//! Paths within a module's source.

/// Returns `path` relative and with no `.` or `..`; empty is the source's root.
/// `field` is the spec field that holds `path`.
pub fn within(field: &str, path: &str) -> Result<String, String> {
    let error_message = |why: &str| format!("{field} is {path:?}, which {why}");
    let mut parts = Vec::new();
    for part in path.trim().split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or_else(|| error_message("leads out of the repository"))?),
            _ if part == ".git" || part.contains(char::is_control) => {
                return Err(error_message("cannot be a module's directory or file"));
            }
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
            #![proptest_config(crate::testing::seeded(1024))]

            #[test]
            fn a_path_never_leaves_the_repository(path in "(/|\\.|\\.\\.|a|\\.git){0,10}") {
                let is_inside =
    |path: String| path.is_empty() || path.split('/').all(|part| !["", ".", "..", ".git"].contains(&part));
                assert!(within("spec.path", &path).map_or(true, is_inside));
            }
        }
}
