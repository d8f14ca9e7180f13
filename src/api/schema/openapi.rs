//! Writes the OpenAPI document from the endpoints' declarations.

use std::collections::BTreeMap;

use axum::http::Method;
use serde_json::{Map, Value, json};

use super::{
    endpoint::{Declaration, Gives, Schemas, Success, Takes, schemas},
    param::{self, Kind, Param, Shape},
    problem::{Code, Document},
};
use crate::domain::{
    entry::{BINARY, JSON},
    time::rule::Word,
};

const INTRODUCTION: &str = "An HTTP cache on Redis whose entries end on calendar time: at local midnight, after a TTL, \
    or at an instant. An entry has one deadline, and from that millisecond on no call shows it.\n\n\
    To try it, store a value with **PUT /v1/cache/{key}**, then read it back and ask for its TTL. The examples \
    work from top to bottom, and write only names that start with `swagger-demo`.\n\n\
    If the service has tokens, press **Authorize** and give one first. Each call names the least role that it needs: \
    `read`, `write` or `admin`.";

const ABOUT_TOKEN: &str = "A token from `--token` or the config file. A service with no tokens needs none.";

/// Each tag and its line, in the order that they are shown.
const SECTIONS: &[(&str, &str)] = &[
    ("entries", "Store a value, read it, and see or change when it ends."),
    ("counters", "Counts that start again on a rule, such as at midnight."),
    ("quotas", "Several limits on one key, charged all or not at all."),
    ("batch", "Many operations in one call."),
    ("leases", "One caller refills a missing key while the rest wait."),
    ("groups", "Sets of entries that end together."),
    ("events", "Hear of each entry with `notify` when it ends."),
    ("admin", "Sweeps, schedules, reports and upkeep."),
    ("probes", "For load balancers and Prometheus. They need no token."),
];

/// The OpenAPI 3.1 document, as `/openapi.json` serves it.
pub fn document<H>(endpoints: &[Declaration<H>]) -> String {
    let mut components = Components::default();
    let mut paths = json!({});
    components.add(schemas::<Document>());
    for endpoint in endpoints {
        if let Some((tag, id)) = endpoint.name {
            paths[endpoint.path][endpoint.method.as_str().to_lowercase()] = components.operation(endpoint, tag, id);
        }
    }
    let document = json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Curfew",
            "version": env!("CARGO_PKG_VERSION"),
            "description": INTRODUCTION,
            "license": {"name": "MIT", "identifier": "MIT"},
        },
        // Relative to the document, so that calls keep a path that a gateway adds.
        "servers": [{"url": "."}],
        "tags": SECTIONS.iter().map(|(name, line)| json!({"name": name, "description": line})).collect::<Value>(),
        "paths": paths,
        "components": {
            "schemas": components.schemas,
            "examples": components.examples,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": ABOUT_TOKEN}},
        },
    });
    format!("{document:#}\n")
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn bytes() -> Value {
    json!({"schema": {"type": "string", "format": "binary"}})
}

fn example(json: &str) -> Value {
    serde_json::from_str(json).expect("an example is JSON")
}

/// What operations share, by name.
#[derive(Default)]
struct Components {
    schemas: BTreeMap<String, Value>,
    examples: BTreeMap<String, Value>,
}

impl Components {
    /// Adds the schemas, and returns a reference to the first.
    fn add(&mut self, schemas: Schemas) -> Value {
        let first = reference(&schemas[0].0);
        self.schemas.extend(schemas.into_iter().map(|(name, schema)| (name, flattened(json!(schema)))));
        first
    }

    fn operation<H>(&mut self, endpoint: &Declaration<H>, tag: &str, id: &str) -> Value {
        let (summary, description) =
            endpoint.about.split_once(". ").unwrap_or((endpoint.about.trim_end_matches('.'), ""));
        let mut operation = json!({"tags": [tag], "operationId": id, "summary": summary, "description": description});
        let in_path = endpoint.path_param.iter().map(|param| (param.required(), "path"));
        let in_query = param::each(endpoint.query).map(|&param| (param, "query"));
        let in_headers = endpoint.headers.iter().map(|&param| (param, "header"));
        operation["parameters"] =
            in_path.chain(in_query).chain(in_headers).map(|(param, place)| self.parameter(&param, place)).collect();
        match endpoint.body {
            Takes::Nothing => {}
            Takes::AnyBytes => {
                // It allows any JSON, as `{}` would, but from `{}` openapi-python-client makes a call that always throws.
                let any_json = json!({"allOf": [{}]});
                operation["requestBody"] = json!({
                    "description": "Any bytes, of any type: these are only the usual ones.",
                    "content": {JSON: {"schema": any_json, "example": {"text": "Hello"}}, BINARY: bytes()},
                });
            }
            Takes::File(media_type, example) => {
                // Swagger UI shows a text box for the first type, and lets one choose a file for the second.
                let content = json!({media_type: {"schema": {"type": "string"}, "example": example}, BINARY: bytes()});
                operation["requestBody"] = json!({"required": true, "content": content});
            }
            Takes::Json(shape, json) => operation["requestBody"] = self.json_body(shape, "example", example(json)),
            Takes::JsonExamples(shape, examples) => {
                let named =
                    examples.iter().map(|one| (one.name, json!({"summary": one.summary, "value": example(one.json)})));
                operation["requestBody"] = self.json_body(shape, "examples", named.collect());
            }
        }
        for answer in &endpoint.answers {
            operation["responses"][answer.status.to_string()] = self.answer(answer);
        }
        for (status, codes) in failures(endpoint) {
            operation["responses"][status.to_string()] = self.failure(status, &codes, endpoint.method != Method::HEAD);
        }
        if let Some(role) = endpoint.role {
            operation["security"] = json!([{"token": []}, {}]);
            operation["x-role"] = role.name().into();
        }
        operation
    }

    fn json_body(&mut self, shape: &Shape, field: &str, examples: Value) -> Value {
        json!({"required": true, "content": {JSON: {"schema": self.shape(shape), field: examples}}})
    }

    fn parameter(&mut self, param: &Param, place: &str) -> Value {
        let schema = self.schema(param.kind);
        let mut parameter = json!({"name": param.name, "in": place, "description": param.description(), "required": param.required, "schema": schema});
        if let Some(example) = param.example {
            parameter["example"] = example.into();
        }
        parameter
    }

    fn schema(&mut self, kind: Kind) -> Value {
        match kind {
            Kind::Text | Kind::Filter | Kind::Time => json!({"type": "string"}),
            Kind::Words(words) => json!({"type": "string", "enum": words}),
            Kind::Expires(words) => {
                json!({"type": "string", "enum": words().into_iter().map(Word::name).collect::<Vec<_>>()})
            }
            Kind::Integer(least, most) => {
                json!({"type": "integer", "format": "int64", "minimum": least, "maximum": most})
            }
            Kind::Boolean => json!({"type": "boolean"}),
            Kind::List => json!({"type": "array", "items": {"type": "string"}}),
            Kind::Json => {
                // Written in place, it makes OpenAPI Generator's Java send `null` in every operation of a batch.
                self.schemas.insert("JsonValue".into(), json!({"description": "Any JSON."}));
                reference("JsonValue")
            }
            Kind::Object(shape) => self.shape(shape),
            Kind::Objects(shape) => json!({"type": "array", "items": self.shape(shape)}),
        }
    }

    fn shape(&mut self, shape: &Shape) -> Value {
        let mut properties = json!({});
        for field in param::each(shape.fields) {
            properties[field.name] = self.schema(field.kind);
            properties[field.name]["description"] = field.description().into();
            // Unless it may be null, OpenAPI Generator's Java sends `[]`, even in operations that take no such list.
            if matches!(field.kind, Kind::List) && !field.required {
                properties[field.name]["type"] = json!(["array", "null"]);
            }
        }
        let required: Vec<_> =
            param::each(shape.fields).filter(|field| field.required).map(|field| field.name).collect();
        let schema =
            json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false});
        self.schemas.insert(shape.name.to_owned(), schema);
        reference(shape.name)
    }

    fn answer(&mut self, answer: &Success) -> Value {
        let mut response = json!({"description": answer.about});
        for header in answer.headers {
            response["headers"][header.name] =
                json!({"description": header.description(), "schema": self.schema(header.kind)});
        }
        match answer.body {
            Gives::Nothing => {}
            // Client generators drop an answer whose only type is a wildcard.
            Gives::AnyBytes => response["content"] = json!({BINARY: bytes(), "*/*": {}}),
            Gives::Text(media_type) => response["content"] = json!({media_type: {}}),
            Gives::Json(schemas) => response["content"] = json!({JSON: {"schema": self.add(schemas())}}),
        }
        response
    }

    fn failure(&mut self, status: u16, codes: &[Code], has_body: bool) -> Value {
        let mut meanings = Vec::new();
        let mut examples = Map::new();
        for code in codes {
            let problem = json!(code.because("the cause, and what to send instead").document());
            let name = problem["code"].as_str().unwrap_or_default().to_owned();
            meanings.push(format!("`{name}`: {}.", code.status_and_title().1));
            examples.insert(name.clone(), json!({"$ref": format!("#/components/examples/{name}")}));
            self.examples.insert(name, json!({"value": problem}));
        }
        let mut response = json!({"description": meanings.join(" ")});
        if matches!(status, 429 | 503) {
            response["headers"]["Retry-After"] =
                json!({"description": "Seconds to wait, where that is known.", "schema": {"type": "integer"}});
        }
        if has_body {
            response["content"]["application/problem+json"] =
                json!({"schema": reference("Problem"), "examples": examples});
        }
        response
    }
}

/// Every error that the endpoint can give, by status.
fn failures<H>(endpoint: &Declaration<H>) -> BTreeMap<u16, Vec<Code>> {
    let mut codes = endpoint.failures.to_vec();
    if endpoint.role.is_some() {
        codes.extend([Code::InvalidRequest, Code::Unauthorized, Code::Forbidden, Code::Unavailable]);
        codes.extend((!endpoint.method.is_safe()).then_some(Code::OutcomeUnknown));
        codes.extend((!matches!(endpoint.body, Takes::Nothing)).then_some(Code::TooLarge));
    }
    let mut by_status = BTreeMap::<_, Vec<_>>::new();
    for code in codes {
        by_status.entry(code.status_and_title().0).or_default().push(code);
    }
    by_status
}

/// utoipa writes a flattened field as `allOf`. Client generators do better with the one object that it stands for.
fn flattened(mut schema: Value) -> Value {
    let Some(Value::Array(parts)) = schema.as_object_mut().and_then(|schema| schema.remove("allOf")) else {
        return schema;
    };
    let mut properties = Map::new();
    let mut required = Vec::new();
    for part in parts.into_iter().rev().map(flattened) {
        // An optional part comes as `oneOf` itself and null, and requires nothing.
        let optional =
            part["oneOf"].as_array().and_then(|choices| choices.iter().find(|choice| choice["type"] != "null"));
        required.extend(part["required"].as_array().into_iter().flatten().cloned());
        properties.extend(optional.unwrap_or(&part)["properties"].as_object().cloned().unwrap_or_default());
    }
    (schema["type"], schema["required"], schema["properties"]) = ("object".into(), required.into(), properties.into());
    schema
}
