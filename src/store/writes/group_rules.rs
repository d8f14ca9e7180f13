//! One thread's memory of group rules. It is only a guess: the write script checks it and corrects it.

use std::{collections::HashMap, sync::Arc};

use crate::{
    domain::{Millis, cutoff::Cutoff, name::Name},
    store::{error::Result, format::rule::parse_rule},
};

const MAX_REMEMBERED: usize = 20_000;

/// Groups with no rule are left out, so any number of plain tags costs nothing.
#[derive(Default)]
pub struct KnownRules(HashMap<Name, (String, Result<Arc<Cutoff>>)>);

impl KnownRules {
    /// The rule's stored text, empty for a group that has none.
    pub fn text(&self, group: &str) -> &str {
        self.0.get(group).map_or("", |(text, _)| text)
    }

    pub fn of(&self, groups: &[Name]) -> Result<Vec<Arc<Cutoff>>> {
        groups.iter().filter_map(|group| self.0.get(group)).map(|(_, cutoff)| cutoff.clone()).collect()
    }

    /// Whether the rule of one of the groups ended its members between `from` and `now`, at the end of a grace.
    pub fn ended_members(&self, groups: &[Name], from: Millis, now: Millis) -> bool {
        let cutoffs = self.of(groups).unwrap_or_default();
        cutoffs.iter().any(|cutoff| cutoff.ceiling(from - cutoff.text.grace_ms).has_passed(now))
    }

    pub fn correct(&mut self, groups: Vec<Name>, texts: Vec<String>) {
        if self.0.len() > MAX_REMEMBERED {
            self.0.clear();
        }
        for (group, text) in groups.into_iter().zip(texts) {
            if text.is_empty() {
                self.0.remove(&group);
            } else if self.text(&group) != text {
                let cutoff = parse_rule(&text).map(Arc::new);
                self.0.insert(group, (text, cutoff));
            }
        }
    }
}
