"""What our scheduler did, told as YuniKorn's records, imports as the same history."""

import json
from itertools import groupby

import pytest
from support.paths import DATA
from support.scheduling import Run

import hindcast
from hindcast.core.history import History
from hindcast.core.yunikorn.rest.events import Translator
from hindcast.core.yunikorn.rest.fields import go_duration

SCENARIOS = sorted((DATA / "conformance").glob("*.jsonl"))[::5]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda path: path.name)
def test_a_correct_run_imports_without_an_alarm(scenario, tmp_path):
    run, translator = Run().play(scenario), Translator(History())
    steps = groupby(run.records, lambda record: record.step)
    records = [told for _, step in steps for told in translator.step(list(step))]
    (tmp_path / "events").write_text("\n".join(map(json.dumps, records)))
    hindcast.import_files(tmp_path / "events", log := tmp_path / "log.db")
    assert dict(hindcast.sql(log, "select alloc_key, node_id from allocations").rows) == run.placed
    assert hindcast.replay(log).violations == []


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0s"), (5e-9, "5ns"), (0.25, "250ms"), (1.5, "1.5s"), (90, "1m30s"), (3600, "1h0m0s")],
)
def test_durations_are_written_as_go_does(seconds, text):
    assert go_duration(round(seconds * 1e9)) == text
