"""Follows the event log by polling, through outages."""

import logging
from datetime import datetime

from ._errors import UnavailableError
from ._steps import Effect, Pause, Request, Sender, Steps
from ._types import Event, EventPage, Fields
from ._wire import decode_fields, query

log = logging.getLogger("curfew")
WAIT_S = 25
OUTAGE_PAUSE_S = 1


def next_page(sender: Sender, after: str | None, prefix: str | None) -> Steps[EventPage]:
    """Waits until the cursor moves."""
    # "now" must become a cursor at once: a retry of a poll that waited would skip what came meanwhile.
    wait_s = 0 if after in (None, "now") else WAIT_S
    target = "/v1/events" + query({"after": after, "prefix": prefix or None, "wait": wait_s})
    while True:
        try:
            page = (yield from sender.send(Effect.READ, Request("GET", target, wait_s=wait_s))).json()
        except UnavailableError as error:
            log.warning("Still following Curfew's events: %s", error)
            yield Pause(OUTAGE_PAUSE_S)
            continue
        if page["cursor"] != after:
            return EventPage([_read(event) for event in page["events"]], page["cursor"])


def _read(event: Fields) -> Event:
    expires_at = datetime.fromisoformat(event["expires_at"])
    return Event(event["id"], event["key"], expires_at, decode_fields(event), event.get("value_omitted", False))
