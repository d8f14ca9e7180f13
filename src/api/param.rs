//! Describes a parameter or a JSON field once, for both the parser and the OpenAPI document.

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    /// Text for which an empty value counts as none.
    Filter,
    /// Text, or in JSON also a number.
    Time,
    Words(&'static [&'static str]),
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
    pub about: &'static str,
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
        Self { name, kind, about, required: false, example: None }
    }

    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub const fn example(self, example: &'static str) -> Self {
        Self { example: Some(example), ..self }
    }
}

pub fn each(params: Params) -> impl Iterator<Item = &'static Param> {
    params.iter().copied().flatten()
}
