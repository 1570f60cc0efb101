"""A wait that a fault causes is explained as the faulty scheduler sees it."""

import pytest
from support.command import hindcast
from support.paths import DATA

from hindcast import run


@pytest.mark.parametrize(
    ("scenario", "pod", "says", "not_this"),
    [
        ("YUNIKORN-2926.small-placeholder", "pod-1", "has miscounted", "withdrawn"),
        ("YUNIKORN-3092.stale-reservation", "urgent", "on no open node", "would evict"),
    ],
)
def test_the_reason_follows_from_the_fault(scenario, pod, says, not_this, tmp_path):
    run(DATA / "incidents" / f"{scenario}.jsonl", tmp_path / "log.db", faults=[scenario.partition(".")[0]])
    printed = " ".join(hindcast("explain", tmp_path / "log.db", pod).stdout.split())
    assert (says in printed, not_this in printed) == (True, False)
