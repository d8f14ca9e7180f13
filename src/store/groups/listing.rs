//! Lists the groups that have a rule, by name, without holding all the rules in memory.
//!
//! Redis keeps them in a hash, which has no order. So the names are collected and sorted first, and the rules are then
//! fetched a page at a time.

use std::{ops::Range, sync::Arc};

use redis::cmd;

use crate::{
    domain::{access::Grant, cutoff::Cutoff},
    redis::{client::Lane, lane::ROUND_WEIGHT},
    store::{error::Result, format::rule::parse_rule, memory::AnswerLimit, namespace::Namespace},
};

/// A name and its rule take about 1 KiB at most, so a page fits in a round.
const PAGE_RULES: usize = 256;

pub struct RuleListing {
    namespace: Arc<Namespace>,
    /// All names, run together, since a string for each would take several times the memory.
    text: String,
    /// Where the names that are still to be listed lie in `text`, the last name first.
    names: Vec<Range<usize>>,
    /// Charges both to the replica's budget, for as long as a slow reader keeps them here.
    charge: AnswerLimit,
}

impl RuleListing {
    pub(super) async fn start(namespace: &Arc<Namespace>, grant: &Grant) -> Result<Self> {
        let charge = AnswerLimit::for_batch(usize::MAX);
        let mut listing = Self { namespace: namespace.clone(), text: String::new(), names: Vec::new(), charge };
        let home = namespace.keys.home();
        let mut cursor = 0;
        loop {
            let scan = cmd("HSCAN").arg(&home.rules).arg(cursor).arg("COUNT").arg(PAGE_RULES).take();
            let page: Vec<(String, String)>;
            (cursor, page) = namespace.redis.query::<(u64, _)>(home.slot, Lane::Scan(ROUND_WEIGHT), scan).await?;
            page.iter().filter(|(name, _)| grant.covers(name)).for_each(|(name, _)| listing.add(name));
            listing.charge.reserve(&namespace.budget).await?;
            if cursor == 0 {
                break;
            }
        }
        let name = |place: &Range<usize>| &listing.text[place.clone()];
        listing.names.sort_unstable_by(|one, other| name(other).cmp(name(one)));
        // HSCAN may give a field twice.
        listing.names.dedup_by(|one, other| name(one) == name(other));
        Ok(listing)
    }

    fn add(&mut self, name: &str) {
        self.charge.take(name.len() + size_of::<Range<usize>>());
        self.names.push(self.text.len()..self.text.len() + name.len());
        self.text.push_str(name);
    }

    pub fn is_finished(&self) -> bool {
        self.names.is_empty()
    }

    /// The next rules. One that was deleted since the listing started is left out.
    pub async fn next_page(&mut self) -> Result<Vec<(&str, Cutoff)>> {
        let places = self.names.split_off(self.names.len().saturating_sub(PAGE_RULES));
        let names: Vec<_> = places.into_iter().rev().map(|place| &self.text[place]).collect();
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let home = self.namespace.keys.home();
        let read = cmd("HMGET").arg(&home.rules).arg(&names).take();
        let rules: Vec<Option<String>> = self.namespace.redis.query(home.slot, Lane::Scan(ROUND_WEIGHT), read).await?;
        let present = names.into_iter().zip(rules).filter_map(|(name, rule)| Some((name, rule?)));
        present.map(|(name, rule)| Ok((name, parse_rule(&rule)?))).collect()
    }
}
