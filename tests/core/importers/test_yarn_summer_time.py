from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from hindcast.store.execution.progress import silent
from hindcast.store.sources.evidence import Evidence

BERLIN = ZoneInfo("Europe/Berlin")
# From 01:30 summer time to 03:20 winter time. The hour that repeats is from the fourth to the fifteenth.
MOMENTS = [datetime(2026, 10, 24, 23, 30, tzinfo=UTC) + timedelta(minutes=10 * n) for n in range(18)]
LINES = [
    f"{at.astimezone(BERLIN):%Y-%m-%d %H:%M:%S},000 INFO CapacityScheduler: Added node h{n}:1 cluster\n"
    for n, at in enumerate(MOMENTS)
]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("cuts", [(), (5,), (9,), (12,), (7, 12), (4, 7, 13)])
def test_the_repeated_hour_keeps_its_true_times(tmp_path, cuts, order):
    with Evidence(None, BERLIN, pytest.fail, silent) as evidence:
        for first, end in zip((0, *cuts), (*cuts, None), strict=True):
            (path := tmp_path / f"rm.log.{first}").write_text("".join(LINES[first:end][::order]))
            evidence.add(path)
        (source,) = evidence.sources(None, None)
        times = [seen.at_ns // 10**9 for seen in source if type(seen).__name__ == "SawNodeAdded"]

    assert times == [at.timestamp() for at in MOMENTS]
