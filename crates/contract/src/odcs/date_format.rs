//! Converts date formats from Java's `DateTimeFormatter` syntax, which ODCS uses, to `strftime`.

/// Converts a pattern such as `dd/MM/yyyy`. The error holds the letters that have no equivalent.
pub(super) fn to_strftime(java: &str) -> Result<String, String> {
    let mut out = String::new();
    let mut chars = java.chars().peekable();
    let mut is_quoted = false;
    // People used to SQL write `mm` for the month and `DD` for the day. Without an hour, `mm` cannot be minutes.
    let has_hour = java.contains(['H', 'h']);
    while let Some(c) = chars.next() {
        if c == '\'' && chars.next_if_eq(&'\'').is_none() {
            is_quoted = !is_quoted;
        } else if c == '%' {
            out.push_str("%%");
        } else if is_quoted || !c.is_ascii_alphabetic() || c == 'T' {
            out.push(c);
        } else {
            let mut count = 1;
            while chars.next_if_eq(&c).is_some() {
                count += 1;
            }
            let is_fraction = c == 'S' && out.ends_with('.');
            out.truncate(out.len() - usize::from(is_fraction));
            out.push_str(match (c, count) {
                _ if is_fraction => "%.f",
                ('y' | 'u' | 'Y', 2) => "%y",
                ('y' | 'u' | 'Y', _) => "%Y",
                ('M' | 'L', ..=2) => "%m",
                ('M' | 'L', _) => "%B",
                ('m', ..=2) if !has_hour => "%m",
                ('d', ..=2) => "%d",
                ('D', ..=2) if java.contains(['M', 'm']) => "%d",
                ('D', ..=3) => "%j",
                ('E', _) => "%A",
                ('H', ..=2) => "%H",
                ('h', ..=2) if java.contains('a') => "%I",
                ('h', ..=2) => "%H",
                ('m', ..=2) => "%M",
                ('s', ..=2) => "%S",
                ('S', 3) => "%3f",
                ('S', 6) => "%6f",
                ('S', 9) => "%9f",
                ('a', 1) => "%p",
                ('X' | 'x' | 'Z', _) => "%#z",
                _ => return Err(c.to_string().repeat(count)),
            });
        }
    }
    Ok(out)
}

/// The error for a `strftime` pattern that mixes up months and minutes, and so could never match.
pub(super) fn confusion(strftime: &str) -> Option<&'static str> {
    let (months, minutes) =
        (strftime.matches("%m").count() + strftime.matches("%B").count(), strftime.matches("%M").count());
    match (months, minutes) {
        (0, 1..) if strftime.contains("%d") => Some("this format has no month: `mm` is minutes"),
        (2.., 0) if strftime.contains("%H") || strftime.contains("%I") => {
            Some("this format has no minutes: `MM` is the month")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn java_letters_become_their_counterparts() {
        assert_eq!(to_strftime("yyyy-MM-dd'T'HH:mm:ss.SSSXXX").as_deref(), Ok("%Y-%m-%dT%H:%M:%S%.f%#z"));
        assert_eq!(to_strftime("d MMM yy h:mm a").as_deref(), Ok("%d %B %y %I:%M %p"));
        assert_eq!(to_strftime("DD/mm/YYYY").as_deref(), Ok("%d/%m/%Y"));
        assert_eq!(to_strftime("yyyy-QQ"), Err("QQ".to_owned()));
    }
}
