//! Keeps a store's password out of messages when its URL is given in the wrong place.

/// Whether the text is a URL or a connection string with a password in it. A web link has none after
/// its host, where Mastodon's have an `@`.
pub fn is_in(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let has_log_in = |(scheme, rest): (&str, &str)| {
        let is_web = scheme.ends_with("http") || scheme.ends_with("https");
        let rest = if is_web { rest.split('/').next().unwrap_or(rest) } else { rest };
        rest.rsplit_once('@').is_some_and(|(log_in, _)| log_in.contains(':'))
    };
    text.contains("password=")
        || text.contains("@tcp(")
        || text.split_once("://").is_some_and(has_log_in)
}

/// What to say in place of such a text.
pub const NOT_SHOWN: &str = "looks like a store's URL with a password, and is not shown";
