"""Calls whose work grows with the data: listings, reports and changes to whole groups."""

from collections.abc import Callable, Iterator
from functools import partial

from ..data import SMALL, Keys, value_of
from ..deployments import GROUP, HEADER, stock, survey_rows, usual_entries
from ..failure import require_count
from ..instant import unix_ms_in
from ..measure import timed
from ..options import Options
from ..report import Report
from ..servers.curfew import Curfew

REPORTS = {"Eviction report": "/v1/admin/eviction", "Forecast": "/v1/admin/forecast"}


def listed(curfew: Curfew, path: str) -> int:
    keys: set[str] = set()
    cursor = ""
    while cursor is not None:
        page = curfew.json("GET", f"{path}limit=1000&cursor={cursor}")
        keys.update(entry["key"] for entry in page["entries"])
        cursor = page["cursor"]
    return len(keys)


def joined(curfew: Curfew, names: list[str]) -> int:
    pages = (names[start : start + 1000] for start in range(0, len(names), 1000))
    path = "/v1/groups/joined/members"
    return sum(curfew.json("POST", path, {"keys": page})["added"] for page in pages)


def walks(curfew: Curfew, entries: Keys) -> Iterator[tuple[str, Callable[[], object]]]:
    """In an order in which each leaves the data that the next needs."""
    group, pattern = f"/v1/groups/{GROUP}", f"{entries.prefix}*"

    def counted(name: str, walk: Callable[[], int]) -> tuple[str, Callable[[], object]]:
        return name, lambda: require_count(name, walk(), entries.count)

    def swept(field: str, **body: object) -> Callable[[], int]:
        return lambda: int(curfew.sweep(select="all", pattern=pattern, **body)[field])

    yield counted("List by prefix", partial(listed, curfew, f"/v1/cache?prefix={entries.prefix}&"))
    yield "List a prefix that matches nothing", partial(listed, curfew, "/v1/cache?prefix=none:&")
    yield counted("List a group", partial(listed, curfew, f"{group}/members?"))
    for name, path in REPORTS.items():
        yield name, partial(curfew.json, "GET", path)
    yield counted("Sweep, as a dry run", swept("matched", action="delete", dry_run=True))
    yield counted("Sweep that sets a TTL", swept("changed", action="expire", ttl="3h"))
    yield counted("Join a group, 1,000 keys a call", partial(joined, curfew, entries.names()))
    yield "Tighten a group's rule", partial(curfew.json, "PUT", group, {"at": str(unix_ms_in(900))})
    yield counted("Cut off a group", lambda: curfew.json("POST", f"{group}/cutoff")["members"])
    yield counted(
        "Delete by prefix",
        lambda: curfew.json("DELETE", f"/v1/cache?prefix={entries.prefix}")["deleted"],
    )


def run(options: Options, report: Report) -> None:
    """Calls that walk the data, on each kind of Redis."""

    def survey(curfew: Curfew, scale: int) -> dict[str, float]:
        entries = stock(curfew, usual_entries(options) * scale, value_of(SMALL))
        return {name: entries.count / timed(walk).seconds for name, walk in walks(curfew, entries)}

    report.table(
        f"Entries a second, from one call each. The usual size is {usual_entries(options):,} "
        "entries under the prefix and as many others in the group. The next column is the speed "
        "with ten times as many, as a ratio. Listings include the client's parsing.",
        ["Call", *HEADER],
        survey_rows(options, report, survey),
    )
