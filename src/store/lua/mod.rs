//! The Lua scripts. `lib/` holds what they share, `write/` the script that applies callers' operations, and `jobs/`
//! those for work over many keys.

mod assemble;

use std::sync::LazyLock;

use crate::redis::script::Script;

/// With a first line such as these, a full or demoted Redis refuses a script before it starts, never midway.
const GROWS: &str = "#!lua";
const RUNS_WHEN_FULL: &str = "#!lua flags=allow-oom";
const ONLY_READS: &str = "#!lua flags=no-writes";

macro_rules! script {
    ($name:ident, $first_line:expr, $file:literal) => {
        pub static $name: LazyLock<Script> = LazyLock::new(|| Script::new(assemble::script($first_line, $file)));
    };
}

script!(WRITE, GROWS, "write/main");
script!(WRITE_WHEN_FULL, RUNS_WHEN_FULL, "write/main");
script!(CLEAR, GROWS, "write/clear");
script!(JOIN, GROWS, "jobs/join");
script!(CLAMP, RUNS_WHEN_FULL, "jobs/clamp");
script!(REMEMBER_CUTOFF, RUNS_WHEN_FULL, "jobs/remember_cutoff");
script!(PRUNE, RUNS_WHEN_FULL, "jobs/prune");
script!(REAP, RUNS_WHEN_FULL, "jobs/reap");
script!(SWEEP, RUNS_WHEN_FULL, "jobs/sweep");
script!(SWEEP_FOREIGN, RUNS_WHEN_FULL, "jobs/sweep_foreign");
script!(RELAY, RUNS_WHEN_FULL, "jobs/relay");
script!(PAGE, ONLY_READS, "jobs/page");
script!(TRIM, RUNS_WHEN_FULL, "jobs/trim");
script!(IMPORT, GROWS, "jobs/import");
script!(SWAP, RUNS_WHEN_FULL, "jobs/swap");
script!(MARK_FOR_TESTS, RUNS_WHEN_FULL, "jobs/mark_for_tests");
script!(EXTEND_TTLS, RUNS_WHEN_FULL, "jobs/extend_ttls");
