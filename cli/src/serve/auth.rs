//! The bearer token.

use std::{env, fs::File, io::Read};

use encoding_rs_io::DecodeReaderBytes;
use hyper::{HeaderMap, header::AUTHORIZATION};
use subtle::ConstantTimeEq;

use crate::{args::serve::Args, output::Result};

const VARIABLE: &str = "RIMEID_SERVE_TOKEN";
const MAX_LEN: usize = 1024;

/// It has no `Debug`, so that it cannot be logged.
pub struct Token(String);

impl Token {
    /// The token, or `None` if the flags allow going without.
    pub fn read(args: &Args) -> Result<Option<Self>> {
        let (source, text) = match (&args.token_file, env::var_os(VARIABLE)) {
            (Some(path), _) => {
                let source = path.display().to_string();
                let mut text = String::new();
                let read = File::open(path).and_then(|file| {
                    DecodeReaderBytes::new(file).take(2 * MAX_LEN as u64).read_to_string(&mut text)
                });
                read.map_err(|error| format!("cannot read the token from {source}: {error}"))?;
                (source, text)
            }
            (None, Some(_)) if args.no_auth => {
                return Err(format!("--no-auth is given, and so is {VARIABLE}; remove one").into());
            }
            (None, Some(text)) => (VARIABLE.to_owned(), text.to_string_lossy().into_owned()),
            (None, None) if args.no_auth || args.listen.ip().to_canonical().is_loopback() => {
                return Ok(None);
            }
            (None, None) => {
                let address = args.listen;
                return Err(format!(
                    "{address} is beyond loopback, so set a token in {VARIABLE} or with --token-file, \
                     or give --no-auth"
                )
                .into());
            }
        };
        let token = text.trim();
        if !(1..=MAX_LEN).contains(&token.len())
            || !token.bytes().all(|byte| byte.is_ascii_graphic())
        {
            let rule = "must be 1 to 1024 printable ASCII characters, with no spaces";
            return Err(format!("the token in {source} {rule}").into());
        }
        Ok(Some(Self(token.to_owned())))
    }

    /// The time that this takes depends on the token's length, and not on its characters.
    pub fn is_in(&self, headers: &HeaderMap) -> bool {
        let given =
            headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        given.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && token.trim().as_bytes().ct_eq(self.0.as_bytes()).into()
        })
    }
}
