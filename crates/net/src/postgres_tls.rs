//! Chooses the TLS mode for a connection to PostgreSQL, whether to a source or to the server's store.

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

/// The `sslmode` to connect with, for the one that a URL or `PGSSLMODE` asks for.
///
/// For a remote host, only `disable` gives plain text. The driver trusts the system's authorities as well as a named
/// one, so any public certificate would pass `verify-ca`. That mode is therefore raised to `verify-full`.
pub fn mode(asked: Option<&str>, is_local: bool, names_authority: bool) -> Result<&'static str, String> {
    let known = |asked: &str| {
        let found = MODES.into_iter().find(|mode| mode.eq_ignore_ascii_case(asked.trim()));
        found.ok_or_else(|| format!("`{asked}` is not an `sslmode`: {}", hallmark_text::names::hint(asked, MODES)))
    };
    Ok(match asked.map(known).transpose()? {
        Some("disable") => "disable",
        Some("verify-ca" | "verify-full") => "verify-full",
        _ if names_authority => "verify-full",
        Some(mode) if is_local => mode,
        None if is_local => "prefer",
        Some(_) => "require",
        None => "verify-full",
    })
}

#[cfg(test)]
mod tests {
    use super::mode;

    #[test]
    fn beyond_this_machine_only_disable_gives_plain_text() {
        assert_eq!(mode(None, false, false), Ok("verify-full"));
        assert_eq!(mode(Some("prefer"), false, false), Ok("require"));
        assert_eq!(mode(Some("allow"), false, false), Ok("require"));
        assert_eq!(mode(Some("disable"), false, false), Ok("disable"));
        assert_eq!(mode(None, true, false), Ok("prefer"));
    }

    #[test]
    fn a_certificate_that_is_checked_must_name_the_host() {
        assert_eq!(mode(Some("verify-ca"), false, true), Ok("verify-full"));
        assert_eq!(mode(Some("require"), true, true), Ok("verify-full"));
    }

    #[test]
    fn a_misspelt_mode_is_an_error() {
        assert!(mode(Some("verify_full"), false, false).unwrap_err().contains("`verify-full`"));
    }
}
