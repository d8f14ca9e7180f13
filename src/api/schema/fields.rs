//! Reads a query string or a JSON object by one strict grammar: a typo must never turn into a default.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use serde_json::value::RawValue;

use super::{
    param::{self, Kind, Param, Params, Typed},
    problem::{Code, Problem, Result},
    raw_json::{self, JsonString, MAX_FIELDS, MAX_ITEMS, Object, string},
};
use crate::domain::{Parsed, quoted};

enum Raw<'a> {
    Text(String),
    Json(&'a RawValue),
}

#[derive(Default)]
pub struct Fields<'a>(Vec<(&'static Param, Raw<'a>)>);

/// `None` if the result is not UTF-8. Most text has nothing to decode, which one quick search shows.
pub fn percent_decoded(text: &str) -> Option<Cow<'_, str>> {
    if text.contains('%') { percent_decode_str(text).decode_utf8().ok() } else { Some(text.into()) }
}

fn decode(text: &str) -> Option<Cow<'_, str>> {
    if text.contains('+') {
        return percent_decoded(&text.replace('+', " ")).map(|text| text.into_owned().into());
    }
    percent_decoded(text)
}

impl<'a> Fields<'a> {
    pub fn from_query(query: &str, params: Params) -> Result<Self> {
        let mut fields = Self::default();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let param = find(&decode(name).unwrap_or(name.into()), params)?;
            match decode(value).ok_or_else(|| Problem::invalid(param.name, "it is not UTF-8 once percent-decoded"))? {
                text if text.is_empty() && matches!(param.kind, Kind::Filter) => {}
                text if text.is_empty() => return Err(Problem::invalid(param.name, "it is empty; send a value")),
                text => fields.add(param, Raw::Text(text.into_owned()))?,
            }
        }
        fields.complete(params)
    }

    pub fn from_json(json: &'a [u8], params: Params) -> Result<Self> {
        Self::from_object(Object::parse(json)?, params)
    }

    /// `null` counts as left out, which is how many JSON writers leave a field out.
    pub fn from_object(object: Object<'a>, params: Params) -> Result<Self> {
        let mut fields = Self(Vec::with_capacity(object.0.len()));
        for (JsonString(name), value) in object.0 {
            let param = find(&name, params)?;
            if value.get() != "null" || matches!(param.kind, Kind::Json) {
                fields.add(param, Raw::Json(value))?;
            }
        }
        fields.complete(params)
    }

    fn add(&mut self, param: &'static Param, value: Raw<'a>) -> Result<()> {
        let may_repeat = matches!((param.kind, &value), (Kind::List, Raw::Text(_))) && self.0.len() < MAX_FIELDS;
        if self.has(param) && !may_repeat {
            return Err(Problem::invalid(param.name, "it is repeated; send it once"));
        }
        self.0.push((param, value));
        Ok(())
    }

    fn complete(self, params: Params) -> Result<Self> {
        match param::each(params).find(|param| param.required && !self.has(param)) {
            Some(missing) => Err(Problem::invalid(missing.name, format!("it is required. {}", missing.description()))),
            None => Ok(self),
        }
    }

    fn given(&self, name: &str) -> Option<&(&'static Param, Raw<'a>)> {
        self.0.iter().find(|(param, _)| param.name == name)
    }

    pub fn has(&self, param: &Param) -> bool {
        self.given(param.name).is_some()
    }

    pub fn text(&self, param: &Param) -> Result<Option<Cow<'_, str>>> {
        let name = param.name;
        let Some((param, value)) = self.given(name) else { return Ok(None) };
        let json = match value {
            Raw::Text(text) => return Ok(Some(text.into())),
            Raw::Json(json) => json,
        };
        let scalar = matches!(param.kind, Kind::Time | Kind::Integer(..) | Kind::Boolean)
            && !json.get().starts_with(['"', '[', '{']);
        let text = if scalar { Some(json.get().into()) } else { string(json) };
        text.map(Some).ok_or_else(|| Problem::invalid(name, format!("{} is not a valid string", quoted(json.get()))))
    }

    /// For a parser that needs more than the text, such as the request's zone.
    pub fn parsed<T>(&self, param: &Param, parse: impl FnOnce(&str) -> Parsed<T>) -> Result<Option<T>> {
        let name = param.name;
        self.text(param)?.map(|text| parse(&text).map_err(|why| Problem::invalid(name, why))).transpose()
    }

    /// The parameter's value or, if it was left out, its default.
    pub fn get<T, V>(&self, typed: &Typed<T, V>) -> Result<V> {
        let param = &typed.param;
        let text = self.text(param)?.or(param.default.map(Cow::Borrowed));
        let value =
            text.map(|text| (typed.parse)(&text)).transpose().map_err(|why| Problem::invalid(param.name, why))?;
        (typed.finish)(value).ok_or_else(|| Problem::invalid(param.name, "it is required"))
    }

    pub fn list(&self, param: &Param) -> Result<Vec<String>> {
        let name = param.name;
        let mut all = Vec::new();
        for (_, value) in self.0.iter().filter(|(param, _)| param.name == name) {
            match value {
                Raw::Text(text) => all.push(text.clone()),
                Raw::Json(_) => {
                    let strings: Option<_> =
                        self.items(param)?.into_iter().map(|item| string(item).map(Cow::into_owned)).collect();
                    all = strings.ok_or_else(|| Problem::invalid(name, "send an array of strings"))?;
                }
            }
        }
        Ok(all)
    }

    /// The items of a JSON array, not yet read.
    pub fn items(&self, param: &Param) -> Result<Vec<&'a RawValue>> {
        let name = param.name;
        match raw_json::items(self.json(param).unwrap_or_default())
            .ok_or_else(|| Problem::invalid(name, "send an array"))?
        {
            items if items.len() <= MAX_ITEMS => Ok(items),
            _ => Err(Code::TooLarge
                .because(format!("there are over 10,000 {name}; send them in several calls"))
                .about(name)),
        }
    }

    pub fn json(&self, param: &Param) -> Option<&'a str> {
        self.given(param.name).and_then(|(_, value)| if let Raw::Json(json) = value { Some(json.get()) } else { None })
    }
}

fn find(name: &str, params: Params) -> Result<&'static Param> {
    param::each(params).find(|param| param.name == name).ok_or_else(|| {
        let known: Vec<_> = param::each(params).map(|param| param.name).collect();
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        let detail = format!("{} is not known here; this call takes {known}", quoted(name));
        Code::InvalidRequest.because(detail).about(&name[..name.floor_char_boundary(128)])
    })
}
