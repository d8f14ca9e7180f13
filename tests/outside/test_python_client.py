"""The recipes, through the client that openapi-python-client generated. Times are sent as Python prints them."""

import io
import uuid
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from curfew_client import Client, models
from curfew_client.api.admin import get_eviction_report, get_forecast, put_schedule, start_sweep
from curfew_client.api.batch import run_batch
from curfew_client.api.counters import increment
from curfew_client.api.entries import delete_entry, get_entry, list_entries, preview_expiry, put_entry
from curfew_client.api.events import list_events
from curfew_client.api.groups import cut_off_group, put_group
from curfew_client.api.leases import take_lease
from curfew_client.types import File

pytestmark = pytest.mark.usefixtures("within_one_day")
SHANGHAI = ZoneInfo("Asia/Shanghai")


@pytest.fixture
def client(service):
    with Client(service.url, raise_on_unexpected_status=True) as client:
        yield client


def put(client, key, value, **rule):
    return put_entry.sync(key, client=client, body=models.PutEntryJsonBody.from_dict(value), **rule)


def events_under(client, prefix):
    return [(event.key, event.json) for event in list_events.sync(client=client, prefix=prefix, wait="30s").events]


def next_midnight():
    return datetime.combine(datetime.now(SHANGHAI).date() + timedelta(days=1), time(), SHANGHAI)


def test_daily_ranking_is_refilled_under_a_lease(client):
    key = "ranking/日榜 100%"
    lease = take_lease.sync(key, client=client).lease
    stored = put(client, key, {"top": 3}, expires=models.PutEntryExpires.MIDNIGHT, tz=str(SHANGHAI), lease=lease)
    assert (stored.key, stored.expires_at) == (key, next_midnight())
    assert take_lease.sync(key, client=client).payload.read() == b'{"top":3}'


def test_any_bytes_come_back_unchanged(client):
    put_entry.sync("blob", client=client, body=File(io.BytesIO(bytes(range(256)))), ttl="90")
    assert get_entry.sync("blob", client=client).payload.read() == bytes(range(256))


def test_daily_quota_refuses_the_call_past_its_limit(client):
    quota = {"client": client, "max_": 100, "expires": models.IncrementExpires.MIDNIGHT, "tz": "Asia/Tokyo"}
    assert increment.sync("quota", by=100, **quota).remaining == 0
    refusal = increment.sync("quota", **quota)
    assert (refusal.code, refusal.value) == (models.ProblemCode.LIMIT_REACHED, 100)


def test_monthly_quota_counts_a_retry_once_and_takes_a_refund(client):
    quota, once = {"client": client, "max_": 2000, "expires": models.IncrementExpires.MONTH}, str(uuid.uuid4())
    assert [increment.sync("quota", idempotency_key=once, **quota).value for _ in range(2)] == [1, 1]
    assert increment.sync("quota", by=-1, from_=str(datetime.now(UTC)), **quota).value == 0


def test_session_is_read_and_extended_in_one_batch(client):
    store = models.BatchOperation(models.BatchOperationOp.PUT, "session", json=["user", 42], ttl="1m")
    run_batch.sync(client=client, body=models.Batch([store]))
    read = models.BatchOperation(models.BatchOperationOp.GET, "session")
    extend = models.BatchOperation(models.BatchOperationOp.SET_TTL, "session", ttl=str(timedelta(minutes=30)))
    session, extended = run_batch.sync(client=client, body=models.Batch([read, extend])).results
    assert session.json == ["user", 42]
    assert extended.expires_at > session.expires_at + timedelta(minutes=28)


def test_only_the_unpaid_order_yields_an_event(client):
    put(client, "order:paid", {"total": 59}, ttl="15m", notify=True)
    assert delete_entry.sync_detailed("order:paid", client=client, if_match="*").status_code == 204
    put(client, "order:unpaid", {"total": 120}, ttl=str(timedelta(milliseconds=200)), notify=True)
    assert events_under(client, "order:") == [("order:unpaid", {"total": 120})]


def test_closing_an_account_yields_its_total(client):
    usage = {"client": client, "expires": models.IncrementExpires.MONTH, "notify": True, "groups": ["account"]}
    for amount in (1200, 34):
        increment.sync("usage:acme", by=amount, **usage)
    cut_off_group.sync("account", client=client)
    assert events_under(client, "usage:") == [("usage:acme", 1234)]


def test_coupons_end_an_hour_after_midnight(client):
    rule = models.GroupRule(expires=models.GroupRuleExpires.MIDNIGHT, tz=str(SHANGHAI), grace=str(timedelta(hours=1)))
    assert put_group.sync("sale", client=client, body=rule).next_cutoff == next_midnight()
    assert put(client, "coupon", {"off": 20}, groups=["sale"]).expires_at == next_midnight() + timedelta(hours=1)


def test_cutting_off_a_tag_ends_only_the_pages_that_carry_it(client):
    put(client, "page:home", {}, ttl="1h", groups=["product:7", "product:9"])
    put(client, "page:teapot", {}, ttl="1h", groups=["product:9"])
    assert cut_off_group.sync("product:7", client=client).members == 1
    assert [entry.key for entry in list_entries.sync(client=client, prefix="page:").entries] == ["page:teapot"]


def test_admin_answers_fit_their_models(client):
    put(client, "cache:menu", {}, ttl="1h")
    assert sum(bucket.keys for bucket in get_forecast.sync(client=client).buckets) == 1
    assert get_eviction_report.sync(client=client).nodes[0].policy == "noeviction"
    sweep = models.SweepRequest(models.SweepRequestSelect.ALL, "cache:*", models.SweepRequestAction.DELETE)
    schedule = models.ScheduleRequest("0 0 * * *", sweep, tz=str(SHANGHAI))
    assert put_schedule.sync("nightly", client=client, body=schedule).next_run == next_midnight()
    assert start_sweep.sync(client=client, body=sweep, wait="30s").changed == 1


def test_instant_is_understood_in_each_form_that_datetime_gives(client):
    end = next_midnight() + timedelta(milliseconds=250)
    for at in (str(end), end.isoformat(), str(end.timestamp()), str(end.replace(tzinfo=None))):
        assert preview_expiry.sync(client=client, at=at, tz=str(SHANGHAI)).expires_at == end


@pytest.mark.parametrize("ttl", [timedelta(seconds=90), timedelta(days=1), timedelta(days=2, milliseconds=500)])
def test_duration_is_understood_in_each_form_that_timedelta_gives(client, ttl):
    for text in (str(ttl), str(ttl.total_seconds())):
        assert preview_expiry.sync(client=client, ttl=text).ttl_ms == ttl.total_seconds() * 1000
