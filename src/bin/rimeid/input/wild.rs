//! IDs as they are found in the wild: in links and mentions, after a prefix, or as loose hex.

use rimeid::Id;

use super::cell::is_digits;
use crate::format::{Codec, Format};

/// After a prefix, anything shorter is more likely a number of another kind, as in `order-1`.
const SHORTEST_AFTER_PREFIX: usize = Id::BASE62_LEN;

#[derive(Debug, PartialEq, Eq)]
pub struct Found {
    pub id: Id,
    /// The preset of the service that the text points to, if it does.
    pub service: Option<&'static str>,
}

/// The ID in a text that is not one as it stands.
pub fn read(text: &str, codec: &Codec) -> Option<Found> {
    if let Some((service, digits)) =
        mention(text).or_else(|| link(text)).or_else(|| instagram(text))
    {
        return Some(Found { id: digits.parse().ok()?, service: Some(service) });
    }
    let id = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => hex(digits),
        None => {
            after_prefix(text, codec).or_else(|| hex(text).filter(|_| codec.format == Format::Hex))
        }
    };
    id.map(|id| Found { id, service: None })
}

/// 1 to 16 hex digits.
pub fn hex(digits: &str) -> Option<Id> {
    Id::from_hex(&format!("{digits:0>16}")).ok().filter(|_| !digits.is_empty())
}

fn after_prefix(text: &str, codec: &Codec) -> Option<Id> {
    let (prefix, digits) = text.rsplit_once(['_', '-', ':'])?;
    let is_word = prefix.starts_with(|c: char| c.is_ascii_alphabetic())
        && prefix.chars().all(|c| c.is_ascii_alphanumeric() || "_-:".contains(c));
    // A UUID also starts with a letter now and then, and may end in 12 decimal digits.
    let is_uuid = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    match codec.format {
        _ if !is_word || is_uuid || digits.len() < SHORTEST_AFTER_PREFIX => None,
        // This is what `define_id!` writes by default.
        Format::Decimal
            if digits.len() == Id::BASE32_LEN && text[prefix.len()..].starts_with('_') =>
        {
            Id::from_base32(digits).ok()
        }
        Format::Hex => hex(digits),
        _ => codec.read(digits).ok(),
    }
}

/// Instagram's `MEDIA_USER`.
fn instagram(text: &str) -> Option<(&'static str, &str)> {
    let (media, user) = text.split_once('_')?;
    (media.len() >= 17 && is_digits(media) && is_digits(user)).then_some(("instagram", media))
}

/// Discord's `<@ID>`, `<@!ID>`, `<@&ID>`, `<#ID>`, `<:emoji:ID>`, `<a:emoji:ID>` and `</command:ID>`.
fn mention(text: &str) -> Option<(&'static str, &str)> {
    let inner = text.strip_prefix('<')?.strip_suffix('>')?;
    let digits = match inner.as_bytes() {
        [b'@', b'!' | b'&', ..] => &inner[2..],
        [b'@' | b'#', ..] => &inner[1..],
        [b':' | b'/', ..] | [b'a', b':', ..] => inner.rsplit_once(':')?.1,
        _ => return None,
    };
    is_digits(digits).then_some(("discord", digits))
}

pub fn is_link(text: &str) -> bool {
    host_and_path(text).is_some()
}

fn host_and_path(text: &str) -> Option<(String, &str)> {
    // Discord and Markdown put these brackets around a link.
    let text = text.strip_prefix('<').and_then(|text| text.strip_suffix('>')).unwrap_or(text);
    let address = text
        .split_once("://")
        .filter(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphabetic()));
    let (host, path) = address.map_or(text, |(_, address)| address).split_once('/')?;
    let is_host =
        host.contains('.') && host.chars().all(|c| c.is_alphanumeric() || ".-:".contains(c));
    // Twitter's old links have their path after `#!/`.
    let path = path.strip_prefix("#!/").unwrap_or(path).split(['?', '#']).next()?;
    (is_host && !text.contains(char::is_whitespace)).then(|| (host.to_ascii_lowercase(), path))
}

fn link(text: &str) -> Option<(&'static str, &str)> {
    let (host, path) = host_and_path(text)?;
    let is_on = |domains: &[&str]| {
        domains.iter().any(|domain| {
            host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        })
    };
    let parts: Vec<_> = path.split('/').collect();
    if is_on(&["discord.com", "discordapp.com", "discordapp.net"]) {
        // A link to a message names its server and its channel first.
        let last = parts.into_iter().rfind(|part| is_digits(part) && part.len() >= 15);
        return last.map(|digits| ("discord", digits));
    }
    let is_twitter = is_on(&["twitter.com", "x.com"]);
    parts.windows(2).filter(|pair| is_digits(pair[1])).find_map(|pair| match pair[0] {
        // Mirrors of Twitter have its paths.
        "status" => Some(("twitter", pair[1])),
        "statuses" | "user" | "lists" | "communities" | "article" if is_twitter => {
            Some(("twitter", pair[1]))
        }
        "statuses" => Some(("mastodon", pair[1])),
        account if !is_twitter && (account.starts_with('@') || account.starts_with("%40")) => {
            Some(("mastodon", pair[1]))
        }
        _ => None,
    })
}
