//! Links and mentions, which say whose ID they hold.

use std::ops::RangeInclusive;

use rimeid::Layout;

use super::cell::is_digits;

/// Sites that show tweets under Twitter's paths. So do those whose names start with `nitter.`.
const TWITTER_MIRRORS: [&str; 6] =
    ["fxtwitter.com", "vxtwitter.com", "fixupx.com", "fixvx.com", "twittpr.com", "xcancel.com"];
/// A shorter number after an ID is more likely a count, and a longer one a time or another ID.
const INSTAGRAM_USER_DIGITS: RangeInclusive<usize> = 4..=12;
/// How many bytes after a number can say whose it is: a `_`, a user, and the start of a suffix.
pub const LOOK_AHEAD: usize = 1 + *INSTAGRAM_USER_DIGITS.end() + 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Twitter,
    Discord,
    Instagram,
    Mastodon,
}

impl Service {
    pub const COUNT: usize = 4;

    /// The name of its preset.
    pub fn name(self) -> &'static str {
        match self {
            Self::Twitter => "twitter",
            Self::Discord => "discord",
            Self::Instagram => "instagram",
            Self::Mastodon => "mastodon",
        }
    }

    pub fn layout(self) -> Layout {
        match self {
            Self::Twitter => Layout::TWITTER,
            Self::Discord => Layout::DISCORD,
            Self::Instagram => Layout::INSTAGRAM,
            Self::Mastodon => Layout::MASTODON,
        }
    }
}

/// An ID's digits, after its service if that is certain.
type Linked<'a> = (Option<Service>, &'a str);

/// The ID in a text that is one link or one mention.
pub fn read(text: &str) -> Option<Linked<'_>> {
    mention(text).or_else(|| link(text)).or_else(|| instagram(text))
}

/// The service of a number in running text, which stands at the end of `text` and before `after`.
pub fn service_in_text(text: &[u8], digits: usize, after: &[u8]) -> Option<Service> {
    let before = &text[..text.len() - digits];
    match after {
        [b'>', ..] if !before.ends_with(b"/") && !before.ends_with(b"=") => {
            let start = memchr::memrchr(b'<', before)?;
            mention(&format!("{}>", str::from_utf8(&text[start..]).ok()?))?.0
        }
        _ if matches!(
            before,
            [.., b'/'] | [.., b'%', b'2', b'F' | b'f'] | [.., b'_', b'i', b'd', b'=']
        ) =>
        {
            service_of_last_link(text, digits)
        }
        [b'_', rest @ ..] if digits >= 17 && !before.ends_with(b"_") => {
            let user = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
            // With a prefix or a suffix, as in `ID_20240501.jpg`, it is part of another name.
            let has_suffix = match rest[user..] {
                [b'.', next, ..] => next.is_ascii_alphanumeric(),
                [next, ..] => next.is_ascii_alphabetic() || next == b'_',
                [] => false,
            };
            (INSTAGRAM_USER_DIGITS.contains(&user) && !has_suffix).then_some(Service::Instagram)
        }
        _ => None,
    }
}

/// The service of the link that `text` ends with, if its last `digits` are that link's ID.
fn service_of_last_link(text: &[u8], digits: usize) -> Option<Service> {
    let is_outside = |byte: &u8| !byte.is_ascii_graphic() || b"\"'`<>()[]{},;|*".contains(byte);
    let word = text.rsplit(is_outside).next().filter(|word| word.contains(&b'.'))?;
    // JSON may escape a slash, and so does a link inside another.
    let escapes = [("\\/", "/"), ("%2F", "/"), ("%2f", "/"), ("%3A", ":"), ("%3a", ":")];
    let word =
        escapes.into_iter().fold(str::from_utf8(word).ok()?.to_owned(), |word, (from, to)| {
            if word.contains(from) { word.replace(from, to) } else { word }
        });
    let start = match word.rfind("://") {
        Some(at) => at + "://".len(),
        None => word[..word.find('/')?].rfind(['=', ':']).map_or(0, |at| at + 1),
    };
    let (service, found) = link(&word[start..])?;
    service.filter(|_| found.len() == digits && word.ends_with(found))
}

/// Instagram's `MEDIA_USER`.
fn instagram(text: &str) -> Option<Linked<'_>> {
    let (media, user) = text.split_once('_')?;
    let service = INSTAGRAM_USER_DIGITS.contains(&user.len()).then_some(Service::Instagram);
    (media.len() >= 17 && is_digits(media) && is_digits(user)).then_some((service, media))
}

/// Discord's `<@ID>`, `<@!ID>`, `<@&ID>`, `<#ID>`, `<:emoji:ID>`, `<a:emoji:ID>` and `</command:ID>`.
fn mention(text: &str) -> Option<Linked<'_>> {
    let inner = text.strip_prefix('<')?.strip_suffix('>')?;
    let digits = match inner.as_bytes() {
        [b'@', b'!' | b'&', ..] => &inner[2..],
        [b'@' | b'#', ..] => &inner[1..],
        [b':' | b'/', ..] | [b'a', b':', ..] => inner.rsplit_once(':')?.1,
        _ => return None,
    };
    (is_digits(digits) && !inner.contains('>')).then_some((Some(Service::Discord), digits))
}

pub fn is_link(text: &str) -> bool {
    split_link(text).is_some()
}

/// The host, the path and the query.
fn split_link(text: &str) -> Option<(String, &str, &str)> {
    // Discord and Markdown put these brackets around a link.
    let text = text.strip_prefix('<').and_then(|text| text.strip_suffix('>')).unwrap_or(text);
    let address = text
        .split_once("://")
        .filter(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphabetic()));
    let (host, rest) = address.map_or(text, |(_, address)| address).split_once('/')?;
    let is_host =
        host.contains('.') && host.chars().all(|c| c.is_alphanumeric() || ".-:".contains(c));
    // Twitter's old links have their path after `#!/`.
    let rest = rest.strip_prefix("#!/").unwrap_or(rest).split('#').next()?;
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    (is_host && !text.contains(char::is_whitespace))
        .then(|| (host.to_ascii_lowercase(), path, query))
}

fn link(text: &str) -> Option<Linked<'_>> {
    let (host, path, query) = split_link(text)?;
    let is_on = |domains: &[&str]| {
        domains.iter().any(|domain| {
            host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        })
    };
    let parameter = |names: &[&str]| {
        let mut pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        pairs.find(|(name, value)| names.contains(name) && is_digits(value)).map(|pair| pair.1)
    };
    let parts: Vec<_> = path.split('/').collect();
    let after = |is_name: &dyn Fn(&str) -> bool| {
        parts.windows(2).find(|pair| is_name(pair[0]) && is_digits(pair[1])).map(|pair| pair[1])
    };

    if is_on(&["discord.com", "discordapp.com", "discordapp.net"]) {
        // A link to a message names its server and its channel first.
        let last = parts.iter().copied().rfind(|part| is_digits(part) && part.len() >= 15);
        let digits = last.or_else(|| parameter(&["client_id", "guild_id"]))?;
        return Some((Some(Service::Discord), digits));
    }
    if is_on(&["twitter.com", "x.com"]) || is_on(&TWITTER_MIRRORS) || host.starts_with("nitter.") {
        let names = ["status", "statuses", "user", "lists", "communities", "article"];
        let digits = after(&|name| names.contains(&name))
            .or_else(|| parameter(&["user_id", "tweet_id", "recipient_id"]))?;
        return Some((Some(Service::Twitter), digits));
    }
    // Mastodon runs on any host, so only its paths show it.
    if let ["users", _, "statuses", digits, ..]
    | ["web", "statuses", digits, ..]
    | ["api", "v1", "statuses", digits, ..] = parts[..]
        && is_digits(digits)
    {
        return Some((Some(Service::Mastodon), digits));
    }
    if let Some(digits) = after(&|name| name.starts_with('@') || name.starts_with("%40")) {
        return Some((Some(Service::Mastodon), digits));
    }
    // This may be a mirror of Twitter, or the status of an order in a shop.
    after(&|name| matches!(name, "status" | "statuses")).map(|digits| (None, digits))
}
