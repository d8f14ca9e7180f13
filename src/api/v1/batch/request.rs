//! Reads a batch's operations, each by itself so that a bad one fails alone.

use std::sync::LazyLock;

use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT};
use bytes::Bytes;
use serde_json::value::RawValue;

use crate::{
    api::{
        http::{auth::Caller, request::KEY},
        rule::{EXPIRES_OR_KEEP, RULE, TZ},
        schema::{
            fields::Fields,
            param::{
                Kind, Param, Params, Shape, Typed, {self},
            },
            problem::{Code, Result},
            raw_json::{JsonString, Object},
        },
        v1::{
            counters::{ABOUT_IDEMPOTENCY, parse_idempotency_key},
            operations::{
                operation::{
                    Pending, Verb, {self},
                },
                terms::{MEMBERSHIP, STALE},
                verbs::{
                    AMOUNTS, LEASE, MAX_AGE, Signature, {self},
                },
                windows::WINDOWS,
            },
        },
    },
    domain::{
        Parsed,
        access::Role,
        entry::{BINARY, Conditions, JSON, TEXT, Value, parse_label},
        one_of,
        operation::Operation,
    },
};

const OP: Param = Param::new("op", Kind::Words(&param::words(&OPS)), "The operation.").required();
const TARGET: &[Param] = &[OP, KEY.required()];

const IF_MATCH: Param = Param::new("if_match", Kind::Text, "As the If-Match header.");
const IF_NONE_MATCH: Param = Param::new("if_none_match", Kind::Text, "As the If-None-Match header.");
const CONDITIONS: &[Param] = &[IF_MATCH, IF_NONE_MATCH];

const AS_JSON: Param = Param::new(
    "json",
    Kind::Json,
    "A put's value as any JSON, digits untouched. A put has exactly one of `json`, `text` and `base64`.",
);
const AS_TEXT: Param = Param::new("text", Kind::Text, "A put's value as text.");
const AS_BASE64: Typed<Vec<u8>> = Param::new("base64", Kind::Text, "A put's value as bytes.").parsed(decode_base64);
const CONTENT_TYPE: Typed<Bytes> =
    Param::new("content_type", Kind::Text, "By default, the one that suits the value's field.").parsed(label);
const CONTENT_ENCODING: Typed<Bytes> =
    Param::new("content_encoding", Kind::Text, "As the Content-Encoding header.").parsed(label);
const VALUE: &[Param] = &[AS_JSON, AS_TEXT, AS_BASE64.param, CONTENT_TYPE.param, CONTENT_ENCODING.param];

const IDEMPOTENCY_KEY: Typed<String> =
    Param::new("idempotency_key", Kind::Text, ABOUT_IDEMPOTENCY).parsed(parse_idempotency_key);

static OPERATION: Shape = Shape {
    name: "BatchOperation",
    fields: &[
        TARGET,
        VALUE,
        &[EXPIRES_OR_KEEP],
        RULE,
        MEMBERSHIP,
        AMOUNTS,
        WINDOWS,
        CONDITIONS,
        &[STALE.param, MAX_AGE.param, LEASE.param, IDEMPOTENCY_KEY.param],
    ],
};
const OPERATIONS: Param =
    Param::new("operations", Kind::Objects(&OPERATION), "Each takes its single call's parameters as fields.")
        .required();
pub static BATCH: Shape = Shape { name: "Batch", fields: &[&[OPERATIONS]] };

type ReadVerb = fn(&Fields) -> Result<Verb>;

/// For each `op`: its signature, the fields that only a batch has (a single call sends headers or a body), and their reader.
const OPS: [(&str, (Signature, Params, ReadVerb)); 7] = [
    ("get", (verbs::GET, &[CONDITIONS, &[TZ.param]], |fields| conditions(fields).map(Verb::Get))),
    ("put", (verbs::PUT, &[VALUE, CONDITIONS], put)),
    ("delete", (verbs::DELETE, &[CONDITIONS], |fields| conditions(fields).map(Verb::Delete))),
    ("get_ttl", (verbs::GET_TTL, &[], |_| Ok(Verb::GetTtl))),
    ("set_ttl", (verbs::SET_TTL, &[], |_| Ok(Verb::SetTtl))),
    ("increment", (verbs::INCREMENT, &[&[IDEMPOTENCY_KEY.param]], increment)),
    ("charge", (verbs::CHARGE, &[&[IDEMPOTENCY_KEY.param]], charge)),
];

/// An `op`'s role, every field that it takes, and its reader.
type OpGrammar = (Role, Params, ReadVerb);

static GRAMMARS: LazyLock<[(&str, OpGrammar); OPS.len()]> = LazyLock::new(|| {
    OPS.map(|(op, (signature, batch_only, read_verb))| {
        let params: Params = [&[TARGET], batch_only, signature.params].concat().leak();
        (op, (signature.role, params, read_verb))
    })
});

/// Returns the valid operations and, for every item in order, either what is needed to answer it or why it is invalid.
pub fn plan_all(
    caller: &Caller,
    body: &[u8],
    batch_key: Option<String>,
) -> Result<(Vec<Operation>, Vec<Result<Pending>>)> {
    let mut operations = Vec::new();
    let mut pendings = Vec::new();
    for (position, raw) in Fields::from_json(body, BATCH.fields)?.items(&OPERATIONS)?.into_iter().enumerate() {
        // No header holds a line break, so this is never the key of a single call.
        let default_key = || batch_key.as_ref().map(|key| format!("{key}\n{position}"));
        pendings.push(plan(caller, raw, default_key).map(|(operation, pending)| {
            operations.push(operation);
            pending
        }));
    }
    Ok((operations, pendings))
}

fn plan(caller: &Caller, raw: &RawValue, default_key: impl FnOnce() -> Option<String>) -> Result<(Operation, Pending)> {
    let mut object = Object::parse(raw.get().as_bytes())?;
    let (role, params, read_verb) =
        one_of(&object.peek(OP.name).unwrap_or_default(), &*GRAMMARS).map_err(|why| (OP.name, why))?;
    caller.require(role)?;
    // A client with one class for all the operations writes the other operations' fields too, unset.
    let takes = |params, name: &str| param::each(params).any(|param| param.name == name);
    object.0.retain(|(JsonString(name), value)| {
        !matches!(value.get(), "null" | "[]") || takes(params, name) || !takes(OPERATION.fields, name)
    });
    let fields = Fields::from_object(object, params)?;
    let key = caller.key("key", &fields.text(&KEY)?.unwrap_or_default())?;
    let mut verb = read_verb(&fields)?;
    if let Verb::Increment { idempotency_key: own @ None } | Verb::Charge { idempotency_key: own @ None } = &mut verb {
        *own = default_key();
    }
    operation::plan(caller, key, &fields, verb)
}

fn conditions(fields: &Fields) -> Result<Conditions> {
    operation::conditions([IF_MATCH.name, IF_NONE_MATCH.name], [fields.text(&IF_MATCH)?, fields.text(&IF_NONE_MATCH)?])
}

fn increment(fields: &Fields) -> Result<Verb> {
    Ok(Verb::Increment { idempotency_key: fields.get(&IDEMPOTENCY_KEY)? })
}

fn charge(fields: &Fields) -> Result<Verb> {
    Ok(Verb::Charge { idempotency_key: fields.get(&IDEMPOTENCY_KEY)? })
}

fn put(fields: &Fields) -> Result<Verb> {
    let (body, usual_type) = match (fields.json(&AS_JSON), fields.text(&AS_TEXT)?, fields.get(&AS_BASE64)?) {
        (Some(json), None, None) => (Bytes::copy_from_slice(json.as_bytes()), JSON),
        // Beside another form, `null` is a field left unset rather than a value.
        (None | Some("null"), Some(text), None) => (text.into_owned().into(), TEXT),
        (None | Some("null"), None, Some(bytes)) => (bytes.into(), BINARY),
        _ => return Err(Code::InvalidRequest.because("a put needs exactly one of `json`, `text` and `base64`")),
    };
    let content_type = fields.get(&CONTENT_TYPE)?.unwrap_or(Bytes::from_static(usual_type.as_bytes()));
    let content_encoding = fields.get(&CONTENT_ENCODING)?.unwrap_or_default();
    Ok(Verb::Put(Value { body, content_type, content_encoding }, conditions(fields)?))
}

/// Skips white space, because MIME encoders break base64 into lines.
fn decode_base64(text: &str) -> Parsed<Vec<u8>> {
    let digits: Vec<_> = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    STANDARD_PAD_INDIFFERENT.decode(digits).map_err(|error| format!("send standard base64 ({error})"))
}

fn label(text: &str) -> Parsed<Bytes> {
    match text.trim() {
        "" => Err("it is empty; leave it out".into()),
        text => parse_label(text.as_bytes()),
    }
}
