//! Spring's `${NAME}` and `${NAME:default}`, in the values of Leaf's file.

use std::{collections::HashMap, env};

/// Placeholders may lead to others, and in a faulty file back to themselves.
const MAX_LOOK_UPS: u32 = 100;

/// The text with its placeholders filled in from the environment, or else from the file's properties.
pub fn expand(text: &str, properties: &HashMap<String, String>) -> Result<String, String> {
    Expander { properties, look_ups: 0 }.expand(text)
}

struct Expander<'a> {
    properties: &'a HashMap<String, String>,
    look_ups: u32,
}

impl Expander<'_> {
    fn expand(&mut self, mut text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((inside, after)) = split_at_closing_brace(rest)
        {
            let value = self.look_up(inside)?;
            expanded = expanded + before + &self.expand(&value)?;
            text = after;
        }
        Ok(expanded + text)
    }

    fn look_up(&mut self, placeholder: &str) -> Result<String, String> {
        self.look_ups += 1;
        if self.look_ups > MAX_LOOK_UPS {
            return Err("has placeholders that lead to each other".to_owned());
        }
        let (name, default) = match placeholder.split_once(':') {
            Some((name, default)) => (name, Some(default)),
            None => (placeholder, None),
        };
        // Spring also takes `DB_HOST` for `db.host`.
        let spellings = [name.to_owned(), name.replace(['.', '-'], "_").to_uppercase()];
        let variable = spellings.iter().find_map(|name| env::var(name).ok());
        let value = variable.or_else(|| self.properties.get(name).cloned());
        value.or(default.map(str::to_owned)).ok_or_else(|| {
            "has a ${..} with no default, and no variable or property has that name".to_owned()
        })
    }
}

fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    let at = text.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    })?;
    Some((&text[..at], &text[at + 1..]))
}
