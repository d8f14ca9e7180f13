//! A group's rule as it is stored: JSON, in each partition's hash of rules.

use crate::{
    domain::cutoff::{Cutoff, CutoffText},
    store::error::{Result, StoreError},
};

pub fn parse_rule(text: &str) -> Result<Cutoff> {
    let unreadable = |why: String| StoreError::Unavailable(format!("a group's stored rule cannot be read: {why}"));
    let text: CutoffText = serde_json::from_str(text).map_err(|error| unreadable(error.to_string()))?;
    Cutoff::parse_stored(text).map_err(|(_, why)| unreadable(why))
}
