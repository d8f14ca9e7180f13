//! Keeps the test clock away from real data, and real replicas away from data on a moved clock.

use std::sync::Arc;

use redis::cmd;

use super::roll::SHIFT;
use crate::{
    clock::Shift,
    redis::{
        discovery::{Admission, Attempt, Found, Trouble},
        topology::Routes,
    },
    store::{
        lua::MARK_FOR_TESTS,
        namespace::Namespace,
        records::{Table, to_text},
    },
};

/// It must run before the namespace gets its `format` key, by which it tells an existing one from a new one.
pub struct TestCheck(pub Arc<Namespace>);

impl Admission for TestCheck {
    async fn admit(&self, attempt: &Attempt<'_>, routes: &Routes) -> Found<()> {
        let keys = &self.0.keys;
        let roll = Table::Clocks.hash(keys);
        let has_flag = self.0.clock.is_for_tests();
        let question = if has_flag {
            let traces = [roll, keys.home().named("format"), Table::Chores.hash(keys)];
            MARK_FOR_TESTS.call(true, traces.len(), 0).arg(&traces).arg(SHIFT).arg(to_text(&Shift::default())).take()
        } else {
            cmd("HGET").arg(roll).arg(SHIFT).take()
        };
        let (shift,): (Option<String>,) = attempt.ask(routes.node(keys.home().slot), vec![question]).await?;
        let why = match (has_flag, shift.is_some()) {
            (true, false) => {
                "--test-clock needs a namespace that has had it from its first start, and this one has not; choose a \
                 new --namespace"
            }
            (false, true) => "this namespace is for tests; add --test-clock, or choose another --namespace",
            _ => return Ok(()),
        };
        Err(Trouble::Fatal(why.into()))
    }
}
