//! Describes a parameter or a JSON field once, for both the parser and the OpenAPI document.

use crate::domain::{
    Millis, Parsed, one_of, quoted,
    time::{duration, rule::Word},
};

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    /// Text for which an empty value counts as none.
    Filter,
    /// Text, or in JSON also a number.
    Time,
    /// Text that is one of these.
    Words(&'static [&'static str]),
    /// Text that is one of the values of `expires` that this function lists.
    Expires(fn() -> Vec<Word>),
    /// The least and the most.
    Integer(i64, i64),
    Boolean,
    /// Strings. In a query, the parameter may repeat.
    List,
    /// Any JSON, `null` included.
    Json,
    Object(&'static Shape),
    Objects(&'static Shape),
}

#[derive(Clone, Copy)]
pub struct Param {
    pub name: &'static str,
    pub kind: Kind,
    /// May hold `{default}` and `{limit}`, which `description` fills in.
    about: &'static str,
    /// As a caller would write it.
    pub default: Option<&'static str>,
    /// The longest that a duration may be.
    limit: Option<Millis>,
    pub required: bool,
    /// Swagger UI sends every example, so only what a call needs in order to succeed has one.
    pub example: Option<&'static str>,
}

/// Lists of parameters, so that a call can take a shared list and some of its own.
pub type Params = &'static [&'static [Param]];

/// A JSON object that callers send.
pub struct Shape {
    pub name: &'static str,
    pub fields: Params,
}

impl Param {
    pub const fn new(name: &'static str, kind: Kind, about: &'static str) -> Self {
        Self { name, kind, about, default: None, limit: None, required: false, example: None }
    }

    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub const fn example(self, example: &'static str) -> Self {
        Self { example: Some(example), ..self }
    }

    /// Says how the text is read, so that `Fields::get` gives a `T`.
    pub const fn parsed<T>(self, parse: fn(&str) -> Parsed<T>) -> Typed<T> {
        Typed { param: self, parse, finish: Some }
    }

    pub const fn boolean(name: &'static str, about: &'static str) -> Typed<bool, bool> {
        let parse = |text: &str| one_of(text, &[("true", true), ("false", false), ("1", true), ("0", false)]);
        Self::new(name, Kind::Boolean, about).parsed(parse).or("false")
    }

    pub const fn integer<const LEAST: i64, const MOST: i64>(name: &'static str, about: &'static str) -> Typed<i64> {
        Self::new(name, Kind::Integer(LEAST, MOST), about).parsed(|text| parse_integer(text, LEAST, MOST))
    }

    /// A length of time from zero to `LIMIT`.
    pub const fn duration<const LIMIT: Millis>(name: &'static str, about: &'static str) -> Typed<Millis> {
        let param = Self { limit: Some(LIMIT), ..Self::new(name, Kind::Time, about) };
        param.parsed(|text| duration::at_most(duration::parse(text)?, LIMIT))
    }

    pub fn description(&self) -> String {
        let limit = self.limit.map(duration::show).unwrap_or_default();
        self.about.replace("{default}", self.default.unwrap_or_default()).replace("{limit}", &limit)
    }
}

/// A parameter whose text parses to a `T`. Reading it gives a `V`: an `Option<T>`, or a plain `T` once it is required
/// or has a default.
pub struct Typed<T, V = Option<T>> {
    pub param: Param,
    pub(super) parse: fn(&str) -> Parsed<T>,
    /// Gives `None` if a value is needed and there is none.
    pub(super) finish: fn(Option<T>) -> Option<V>,
}

impl<T> Typed<T> {
    /// Gives it a default, written as a caller would write it.
    pub const fn or(self, default: &'static str) -> Typed<T, T> {
        Typed { param: Param { default: Some(default), ..self.param }, parse: self.parse, finish: |value| value }
    }

    pub const fn required(self) -> Typed<T, T> {
        Typed { param: self.param.required(), parse: self.parse, finish: |value| value }
    }
}

/// `5.0` is how some languages print 5.
fn parse_integer(text: &str, least: i64, most: i64) -> Parsed<i64> {
    let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    let number =
        whole.parse().ok().filter(|number| (least..=most).contains(number) && matches!(fraction, "" | "0" | "00"));
    number.ok_or_else(|| format!("{} is not a whole number from {least} to {most}", quoted(text)))
}

/// The words of a table that `one_of` reads, for `Kind::Words`.
pub const fn words<T, const N: usize>(table: &[(&'static str, T); N]) -> [&'static str; N] {
    let mut words = [""; N];
    let mut index = 0;
    while index < N {
        words[index] = table[index].0;
        index += 1;
    }
    words
}

pub fn each(params: Params) -> impl Iterator<Item = &'static Param> {
    params.iter().copied().flatten()
}
