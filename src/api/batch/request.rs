//! Reads a batch's operations, each by itself so that a bad one fails alone.

use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT};
use bytes::Bytes;
use serde_json::value::RawValue;

use crate::{
    api::{
        caller::Caller,
        counters::{ABOUT_IDEMPOTENCY, AMOUNTS, parse_idempotency_key},
        entries::{KEY, LEASE},
        fields::Fields,
        operation::{
            Pending, Verb, {self},
        },
        param::{
            Kind, Param, Params, Shape, {self},
        },
        problem::{Code, Result},
        raw_json::{Object, Text},
        rule::{EXPIRES, EXPIRES_OR_KEEP, MEMBERSHIP, RULE, TZ},
        upload::too_large,
    },
    domain::{
        access::Role,
        entry::{BINARY, Conditions, JSON, TEXT, Value, parse_label},
        one_of,
        operation::Operation,
    },
};

const TARGET: &[Param] = &[
    Param::new("op", Kind::Words(&["get", "put", "delete", "get_ttl", "set_ttl", "increment"]), "The operation.")
        .required(),
    KEY.required(),
];
const CONDITIONS: &[Param] = &[
    Param::new("if_match", Kind::Text, "As the If-Match header."),
    Param::new("if_none_match", Kind::Text, "As the If-None-Match header."),
];
const VALUE: &[Param] = &[
    Param::new(
        "json",
        Kind::Json,
        "A put's value as any JSON, digits untouched. A put has exactly one of `json`, `text` and `base64`.",
    ),
    Param::new("text", Kind::Text, "A put's value as text."),
    Param::new("base64", Kind::Text, "A put's value as bytes."),
    Param::new("content_type", Kind::Text, "By default, the one that suits the value's field."),
    Param::new("content_encoding", Kind::Text, "As the Content-Encoding header."),
];
const IDEMPOTENCY_KEY: Param = Param::new("idempotency_key", Kind::Text, ABOUT_IDEMPOTENCY);

static OPERATION: Shape = Shape {
    name: "BatchOperation",
    fields: &[TARGET, VALUE, &[EXPIRES_OR_KEEP], RULE, MEMBERSHIP, AMOUNTS, CONDITIONS, &[LEASE, IDEMPOTENCY_KEY]],
};
pub static BATCH: Shape = Shape {
    name: "Batch",
    fields: &[&[Param::new(
        "operations",
        Kind::Objects(&OPERATION),
        "Each takes its single call's parameters as fields.",
    )
    .required()]],
};

type ReadVerb = fn(&Fields, &Caller) -> Result<Verb>;

const VERBS: [(&str, (Role, Params, ReadVerb)); 6] = [
    ("get", (Role::Read, &[TARGET, CONDITIONS, &[TZ]], |fields, _| conditions(fields).map(Verb::Get))),
    ("put", (Role::Write, &[TARGET, VALUE, &[EXPIRES_OR_KEEP], RULE, MEMBERSHIP, CONDITIONS, &[LEASE]], put)),
    ("delete", (Role::Write, &[TARGET, CONDITIONS], |fields, _| conditions(fields).map(Verb::Delete))),
    ("get_ttl", (Role::Read, &[TARGET, &[TZ]], |_, _| Ok(Verb::GetTtl))),
    ("set_ttl", (Role::Write, &[TARGET, &[EXPIRES], RULE], |_, _| Ok(Verb::SetTtl))),
    (
        "increment",
        (Role::Write, &[TARGET, AMOUNTS, &[EXPIRES_OR_KEEP], RULE, MEMBERSHIP, &[IDEMPOTENCY_KEY]], increment),
    ),
];

/// The operations to run, and for every item either the way to answer it or its refusal.
pub fn plan_all(caller: &Caller, body: &[u8]) -> Result<(Vec<Operation>, Vec<Result<Pending>>)> {
    let (mut operations, mut pendings) = (Vec::new(), Vec::new());
    for raw in Fields::from_json(body, BATCH.fields)?.items("operations")? {
        pendings.push(plan(caller, raw).map(|(operation, pending)| {
            operations.push(operation);
            pending
        }));
    }
    Ok((operations, pendings))
}

fn plan(caller: &Caller, raw: &RawValue) -> Result<(Operation, Pending)> {
    let mut object = Object::parse(raw.get().as_bytes())?;
    let (role, params, read_verb) =
        one_of(&object.peek("op").unwrap_or_default(), &VERBS).map_err(|why| ("op", why))?;
    caller.require(role)?;
    // A client with one class for all six operations writes the other operations' fields too, unset.
    let takes = |params, name: &str| param::each(params).any(|param| param.name == name);
    object.0.retain(|(Text(name), value)| {
        !matches!(value.get(), "null" | "[]") || takes(params, name) || !takes(OPERATION.fields, name)
    });
    let fields = Fields::from_object(object, params)?;
    let key = caller.key("key", fields.text("key")?.unwrap_or_default().into_owned())?;
    operation::plan(caller, key, &fields, read_verb(&fields, caller)?)
}

fn conditions(fields: &Fields) -> Result<Conditions> {
    operation::conditions(["if_match", "if_none_match"], [fields.text("if_match")?, fields.text("if_none_match")?])
}

fn increment(fields: &Fields, _: &Caller) -> Result<Verb> {
    Ok(Verb::Increment { idempotency_key: fields.parsed("idempotency_key", parse_idempotency_key)? })
}

fn put(fields: &Fields, caller: &Caller) -> Result<Verb> {
    // MIME encoders break base64 into lines.
    let decode = |text: &str| {
        let digits: Vec<_> = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
        STANDARD_PAD_INDIFFERENT.decode(digits).map_err(|error| format!("send standard base64 ({error})"))
    };
    let (body, usual_type) = match (fields.json("json"), fields.text("text")?, fields.parsed("base64", decode)?) {
        (Some(json), None, None) => (Bytes::copy_from_slice(json.as_bytes()), JSON),
        // Beside another form, `null` is a field left unset rather than a value.
        (None | Some("null"), Some(text), None) => (text.into_owned().into(), TEXT),
        (None | Some("null"), None, Some(bytes)) => (bytes.into(), BINARY),
        _ => return Err(Code::InvalidRequest.because("a put needs exactly one of `json`, `text` and `base64`")),
    };
    let limit = caller.app.settings.max_value_size;
    if body.len() > limit {
        return Err(too_large("the value", limit));
    }
    let label = |name| {
        fields.parsed(name, |text| match text.trim() {
            "" => Err("it is empty; leave it out".into()),
            text => parse_label(text.as_bytes()),
        })
    };
    let content_type = label("content_type")?.unwrap_or(Bytes::from_static(usual_type.as_bytes()));
    let content_encoding = label("content_encoding")?.unwrap_or_default();
    Ok(Verb::Put(Value { body, content_type, content_encoding }, conditions(fields)?))
}
