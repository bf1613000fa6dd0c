//! Checking a SQL store's URL before sqlx reads it.
//!
//! sqlx drops the parameters that it does not know. Those that bear on security, or on where the
//! tables are, must be honoured or refused. No message here repeats a value from the URL.

use std::path::PathBuf;

use url::Url;

use crate::{store::warnings::Warnings, value::error::Error};

/// A database's parameters, as sqlx spells them.
pub(super) struct Spelling {
    pub(super) parameters: &'static [&'static str],
    /// The values of `ssl-mode`, in the order of [`Tls`].
    pub(super) modes: [&'static str; 5],
    /// What JDBC's `ssl=true` means on this database.
    pub(super) ssl_true: Tls,
    /// The variables that stand in for `ssl-mode` and `ssl-ca`, if there are any.
    pub(super) variables: Option<[&'static str; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tls {
    Off,
    IfOffered,
    Required,
    VerifyCa,
    VerifyHost,
}

pub(super) struct Checked {
    /// It has only parameters that sqlx knows.
    pub(super) url: Url,
    /// The schema or database in which the user expects the tables.
    pub(super) schema: Option<String>,
    /// The file of the only CAs to trust, if the mode checks certificates.
    pub(super) ca: Option<PathBuf>,
}

/// Parts of the names of parameters that bear on security.
const SECURITY_WORDS: [&str; 9] =
    ["ssl", "tls", "cert", "trust", "keystore", "channelbinding", "gss", "encrypt", "requireauth"];

pub(super) fn check(url: &str, spelling: &Spelling, warnings: &Warnings) -> Result<Checked, Error> {
    let mut url = Url::parse(url).map_err(super::dialect::bad_url)?;
    // The host and the database are shown in messages.
    if [url.host_str().unwrap_or_default(), url.path()].iter().any(|part| part.contains('=')) {
        return Err(Error::config(
            "the store's URL has a = in its host or database; start its parameters with ?, and join them with &",
        ));
    }
    let given: Vec<(String, String)> = url.query_pairs().into_owned().collect();
    let mut kept = Vec::new();
    let mut schema = None;
    let mut mode = None;
    let mut least_mode = None;
    let mut ca = None;
    let mut is_after_password = false;
    let mut forbids_key_request = false;
    for (name, value) in given {
        let plain = normalise(&name);
        // After a password with a raw & in it, a "name" is the rest of that password.
        let is_showable = !is_after_password
            && name.len() <= 40
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let shown =
            if is_showable { format!("the parameter {name}") } else { "a parameter".to_owned() };
        let refuse =
            |why: &str| Err(Error::config(format_args!("{shown} in the store's URL {why}")));
        is_after_password |=
            ["pass", "pwd", "secret", "token"].iter().any(|word| plain.contains(word));
        if value.contains(';') && !plain.starts_with("options") && plain != "password" {
            return refuse("has a ; in its value; join parameters with &");
        }

        let is_off = ["false", "0", "no", "off", "disable"].contains(&&*normalise(&value));
        // rustls always sends the server's name, which is all that `sslsni` can ask for.
        let demands_nothing = is_off || value == "prefer" || plain == "sslsni";
        let known = spelling.parameters.iter().find(|known| normalise(known) == plain);
        match &*plain {
            "sslmode" => match read_mode(&value) {
                Some(read) => mode = Some(read),
                None => return refuse(&format!("must be one of {}", spelling.modes.join(", "))),
            },
            "ssl" | "usessl" | "requiressl" | "tls" | "verifyservercertificate" if is_off => {}
            "ssl" | "usessl" | "requiressl" | "tls" | "verifyservercertificate" => {
                if !["true", "1", "yes", "on"].contains(&&*normalise(&value)) {
                    return refuse("must be true or false; ssl-mode offers more");
                }
                least_mode = least_mode.max(Some(match &*plain {
                    "ssl" => spelling.ssl_true,
                    "tls" => Tls::VerifyHost,
                    "verifyservercertificate" => Tls::VerifyCa,
                    _ => Tls::Required,
                }));
            }
            // Without TLS, the driver asks MySQL for its key whenever the log-in needs that.
            "allowpublickeyretrieval" if is_off => forbids_key_request = true,
            "allowpublickeyretrieval" => {}
            "sslrootcert" | "sslca" => ca = Some(value),
            _ if name.starts_with("options[") && spelling.parameters.contains(&"options") => {
                kept.push((name, value))
            }
            _ if known.is_some_and(|known| *known == name || plain.starts_with("ssl")) => {
                kept.extend(known.map(|known| ((*known).to_owned(), value)));
            }
            // JDBC gives the log-in this way. The setters leave a `%` as it is, so it is escaped here.
            "user" if url.username().is_empty() => _ = url.set_username(&value.replace('%', "%25")),
            "password" if url.password().is_none() => {
                _ = url.set_password(Some(&value.replace('%', "%25")))
            }
            "currentschema" | "searchpath" | "schema" | "database" | "dbname" => {
                schema = Some(value)
            }
            _ if SECURITY_WORDS.iter().any(|word| plain.contains(word)) && !demands_nothing => {
                return refuse(
                    "is not supported; set up TLS with ssl-mode, ssl-ca, ssl-cert and ssl-key",
                );
            }
            _ => {
                warnings.add(format!("{shown} in the store's URL is not known, and has no effect"))
            }
        }
    }
    // As in JDBC, a mode that is named overrides the older switches.
    let (mode, ca) = choose_tls(mode.or(least_mode), ca, spelling)?;
    if forbids_key_request && mode < Some(Tls::Required) {
        return Err(Error::config(
            "allowPublicKeyRetrieval=false in the store's URL can be honoured only with TLS; add \
             ssl-mode=required, or remove it",
        ));
    }
    kept.extend(mode.map(|mode| ("ssl-mode".to_owned(), spelling.modes[mode as usize].to_owned())));
    kept.extend(ca.clone().map(|ca| ("ssl-ca".to_owned(), ca)));
    url.query_pairs_mut().clear().extend_pairs(kept);
    Ok(Checked { url, schema, ca: ca.map(PathBuf::from) })
}

/// The mode and the CA file. As in the servers' own clients, a file that is given is checked against,
/// unless a mode that does without TLS is named.
fn choose_tls(
    mode: Option<Tls>,
    ca: Option<String>,
    spelling: &Spelling,
) -> Result<(Option<Tls>, Option<String>), Error> {
    let [mode_variable, ca_variable] =
        spelling.variables.map_or([None, None], |names| names.map(|it| std::env::var(it).ok()));
    let mode = mode.or(mode_variable.as_deref().and_then(read_mode));
    // A variable may be meant for other servers, so alone it does not make TLS a must.
    let ca = ca.or(ca_variable.filter(|ca| mode >= Some(Tls::Required) || ca == "system"));
    match (mode, ca.as_deref()) {
        (None | Some(Tls::VerifyHost), Some("system")) => Ok((Some(Tls::VerifyHost), None)),
        (_, Some("system")) => Err(Error::config(format_args!(
            "anyone can get a certificate from the system's roots, so those need ssl-mode={}",
            spelling.modes[Tls::VerifyHost as usize]
        ))),
        // sqlx takes the variable's value for the certificates themselves, if it looks like them.
        (_, Some(pem)) if pem.contains("-----BEGIN") => Ok((mode.max(Some(Tls::VerifyCa)), None)),
        (None | Some(Tls::Required), Some(_)) => Ok((Some(Tls::VerifyCa), ca)),
        (Some(Tls::Off | Tls::IfOffered), _) | (_, None) => Ok((mode, None)),
        (Some(Tls::VerifyCa | Tls::VerifyHost), Some(_)) => Ok((mode, ca)),
    }
}

/// Drivers differ in case and in the marks between words.
fn normalise(text: &str) -> String {
    text.to_ascii_lowercase().replace(['-', '_'], "")
}

fn read_mode(text: &str) -> Option<Tls> {
    Some(match &*normalise(text) {
        "disable" | "disabled" | "allow" => Tls::Off,
        "prefer" | "preferred" => Tls::IfOffered,
        "require" | "required" | "trust" => Tls::Required,
        "verifyca" => Tls::VerifyCa,
        "verifyfull" | "verifyidentity" => Tls::VerifyHost,
        _ => return None,
    })
}
