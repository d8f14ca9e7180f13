//! The TOML file of tokens and webhooks. An error gives the line, and never a value from the file.

use std::{collections::HashSet, ops::Range, path::Path};

use anyhow::{Context, Result, anyhow};
use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64};
use serde::Deserialize;
use toml::Spanned;

use crate::domain::{
    Parsed,
    access::{Grant, Role, Token},
    event::Webhook,
    name::Name,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    #[serde(default)]
    tokens: Vec<TokenTable>,
    #[serde(default)]
    webhooks: Vec<WebhookTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[tokens]] table")]
struct TokenTable {
    name: Spanned<String>,
    token: Spanned<String>,
    role: Spanned<String>,
    prefixes: Option<Spanned<Vec<String>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[webhooks]] table")]
struct WebhookTable {
    name: Spanned<String>,
    url: Spanned<String>,
    secret: Spanned<String>,
    #[serde(default)]
    prefix: String,
}

type Mistake = (Range<usize>, String);

pub fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {} as UTF-8 text", path.display()))
}

pub fn parse(path: &Path, text: &str) -> Result<(Vec<Token>, Vec<Webhook>)> {
    tables(text).map_err(|(span, why)| {
        let line = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
        // Text pasted from a page or a chat can look right and not be TOML.
        let lookalike = |letter: char| (letter.is_whitespace() && !letter.is_ascii()) || "“”‘’".contains(letter);
        let pasted = text.lines().nth(line - 1).is_some_and(|text| text.contains(lookalike));
        let hint = if pasted { "; the line has a curly quote or a no-break space, so type it again" } else { "" };
        anyhow!("{}, line {line}: {why}{hint}", path.display())
    })
}

fn tables(text: &str) -> Result<(Vec<Token>, Vec<Webhook>), Mistake> {
    let tables: Tables = toml::from_str(text).map_err(|error| {
        // serde quotes a value of the wrong type, which may be a secret.
        let why = match error.message().rsplit_once(", expected ") {
            Some((found, expected)) if found.starts_with("invalid") => format!("expected {expected}"),
            _ => error.message().to_owned(),
        };
        (error.span().unwrap_or_default(), why)
    })?;
    distinct(tables.tokens.iter().map(|table| &table.name), "another token has this name")?;
    distinct(tables.tokens.iter().map(|table| &table.token), "another token has this value")?;
    distinct(tables.webhooks.iter().map(|table| &table.name), "another webhook has this name")?;
    let tokens = tables.tokens.iter().map(token).collect::<Result<_, _>>()?;
    Ok((tokens, tables.webhooks.iter().map(webhook).collect::<Result<_, _>>()?))
}

fn distinct<'a>(mut values: impl Iterator<Item = &'a Spanned<String>>, why: &str) -> Result<(), Mistake> {
    let mut seen = HashSet::new();
    values.find(|value| !seen.insert(value.get_ref().trim())).map_or(Ok(()), |twin| Err((twin.span(), why.into())))
}

fn checked<T>(field: &Spanned<String>, parse: impl FnOnce(&str) -> Parsed<T>) -> Result<T, Mistake> {
    parse(field.get_ref().trim()).map_err(|why| (field.span(), why))
}

fn token(table: &TokenTable) -> Result<Token, Mistake> {
    let role = checked(&table.role, |text| Role::parse(text).map_err(|_| "role must be read, write or admin".into()))?;
    if let Some(prefixes) = &table.prefixes {
        // An empty list, or an empty prefix, could mean nothing or everything.
        if prefixes.get_ref().is_empty() || prefixes.get_ref().iter().any(String::is_empty) {
            return Err((prefixes.span(), "prefixes must not be empty; leave it out to allow every key".into()));
        } else if role == Role::Admin {
            return Err((prefixes.span(), "prefixes cannot confine an admin token; use role = \"write\"".into()));
        }
    }
    let grant = Grant { role, prefixes: table.prefixes.as_ref().map(|prefixes| prefixes.get_ref().clone()) };
    checked(&table.token, |secret| Token::new(table.name.get_ref(), secret, grant))
}

fn webhook(table: &WebhookTable) -> Result<Webhook, Mistake> {
    let url = |text: &str| {
        let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| "url must be a whole http:// or https:// URL".into())
    };
    let key = |text: &str| {
        let key = text.strip_prefix("whsec_").and_then(|key| BASE64.decode(key).ok()).filter(|key| !key.is_empty());
        key.ok_or_else(|| "secret must be whsec_ followed by base64; make one with `openssl rand -base64 32`".into())
    };
    Ok(Webhook {
        name: checked(&table.name, Name::parse)?,
        url: checked(&table.url, url)?,
        key: checked(&table.secret, key)?,
        prefix: table.prefix.clone(),
    })
}
