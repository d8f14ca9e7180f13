//! Compares a replica's answers with the model's.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::contract::Expected;
use super::driver::Driver;
use super::leases::Leasing;
use super::step::{Call, Name};
use super::wire;
use crate::support::*;

/// What an answer from `/v1/leases` says. A JSON value is written out as the model writes it.
pub fn leasing(answer: &Response) -> Leasing {
    let value =
        || if answer.header("content-type") == "application/json" { answer.json().to_string() } else { answer.text() };
    match answer.status {
        200 if answer.headers.contains_key("curfew-stale") => Leasing::StandIn(value()),
        200 => Leasing::Value(value()),
        201 => Leasing::Given,
        204 => Leasing::Released,
        _ => {
            answer.assert_problem(409, "lease_held");
            Leasing::Held
        }
    }
}

impl Driver {
    /// Applies a call to the model, given what the replica answered to it.
    pub fn follow(&mut self, key: Name, call: &Call, result: Value) {
        let expected = match *call {
            Call::Get(max_age) => self.outdated_copy(key, max_age, result["etag"].as_str(), result["ttl_ms"].as_i64()),
            _ => None,
        };
        if let Some(copy) = expected {
            return self.compare(result, Ok(copy));
        }
        let expected = self.model.call(key, call);
        match call {
            Call::Get(_) | Call::GetTtl => self.copies[self.turn].confirm(key, &self.model),
            Call::Charge(charge) if charge.by == 0 => {}
            _ if expected.is_ok() => self.copies[self.turn].void(key),
            _ => {}
        }
        self.compare(result, expected);
    }

    /// The fields of the copy that an answer showed, if it is out of date and the replica may still show it.
    pub fn outdated_copy(&mut self, key: Name, max_age: i64, etag: Option<&str>, ttl_ms: Option<i64>) -> Option<Value> {
        let now = self.model.now;
        let copies = self.copies[self.turn].outdated(key, max_age, &self.model);
        let (etag, etags) = (etag?, &self.tokens.etags);
        let is_its = |version| etags.get(&version).is_some_and(|known| known == etag);
        let copy = copies.iter().find(|copy| is_its(copy.version) && copy.ttl_ms(now) == ttl_ms)?;
        self.model.met.insert("an outdated copy");
        Some(copy.as_read(now))
    }

    fn compare(&mut self, mut result: Value, expected: Expected) {
        let status = result["status"].as_u64().unwrap() as u16;
        let mut fields = match expected {
            Ok(fields) => fields,
            Err(statuses) => return assert!(statuses.contains(&status), "{result}, not {statuses:?}"),
        };
        assert!(status < 300, "{result}, not {fields}");
        if let Some(version) = fields["etag"].as_u64() {
            let (etag, etags) = (result["etag"].as_str().unwrap(), &mut self.tokens.etags);
            let is_new = etags.iter().all(|(&other, known)| other == version as usize || known != etag);
            assert!(is_new, "{result} has the ETag of another version than {version}");
            fields["etag"] = etags.entry(version as usize).or_insert(etag.into()).clone().into();
        }
        for window in result["windows"].as_object_mut().into_iter().flat_map(|windows| windows.values_mut()) {
            *window = json!({"value": window["value"], "resets_at_ms": unix_ms(&window["resets_at"])});
        }
        assert_eq!(result["replayed"], fields["replayed"], "{result}");
        if let Some(groups) = result["groups"].as_array_mut() {
            groups.sort_by_key(|group| group.as_str().map(String::from));
        }
        result["text"] = wire::value_of(&result).into();
        assert_fields(&result, fields);
    }

    pub async fn compare_listing(&self, group: Option<Name>) {
        let path = group.map_or("/v1/cache".into(), |group| format!("/v1/groups/{group}/members"));
        let listed = self.app().entries(&format!("{path}?limit=4")).await;
        let lifetimes = listed.iter().map(|entry| entry["ttl_ms"].as_i64());
        let actual = BTreeMap::from_iter(column(&listed, "key").into_iter().zip(lifetimes));
        let entries = self.model.entries.iter();
        let expected = entries
            .filter(|(_, entry)| group.is_none_or(|group| entry.groups.contains(group)))
            .map(|(key, entry)| (key.to_string(), entry.ttl_ms(self.model.now)));
        assert_eq!(actual, expected.collect());
    }

    pub async fn compare_forecast(&self) {
        let answer = self.app().get("/v1/admin/forecast?horizon=1h&step=1h").await;
        let forecast = answer.assert_ok().json();
        let mut expected = [0; 3];
        for entry in self.model.entries.values() {
            let left = entry.ttl_ms(self.model.now);
            expected[left.map_or(2, |left| usize::from(left >= HOUR))] += 1;
        }
        let keys = |amount: &Value| amount["keys"].as_u64().unwrap();
        let within = answer.array("buckets").iter().map(keys).sum();
        assert_eq!([within, keys(&forecast["later"]), keys(&forecast["never"])], expected);
    }

    pub fn compare_events(&self, events: Vec<Value>) {
        let record = |event: &Value| {
            let key = event["key"].as_str().unwrap().to_owned();
            (key, unix_ms(&event["expires_at"]), wire::value_of(event))
        };
        let mut actual: Vec<_> = events.iter().map(record).collect();
        let mut expected = self.model.events.clone();
        actual.sort();
        expected.sort();
        let difference = actual.iter().zip(&expected).find(|(one, other)| one != other);
        assert_eq!((difference, actual.len()), (None, expected.len()));
    }
}
