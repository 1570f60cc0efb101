"""Names that users depend on may be added, and never lost."""

import inspect

import pytest
from support import surface
from support.paths import DATA

import hindcast

FUNCTIONS = [name for name in hindcast.__all__ if name.islower()]


def test_no_promised_name_is_lost():
    assert sorted(surface.promised() - surface.present()) == []


def test_a_lost_name_is_noticed(monkeypatch):
    monkeypatch.setattr(hindcast, "verify", lambda location: None)
    hindcast.verify.__annotations__["return"] = hindcast.Rebuilt
    monkeypatch.setattr(surface, "ROUTES", [route for route in surface.ROUTES if route.path != "/healthz"])

    assert surface.promised() - surface.present() == {
        "python verify argument 1 log",
        "python verify keyword progress",
        "python verify returns Verified",
        "http GET /healthz",
    }


@pytest.mark.parametrize("name", FUNCTIONS)
def test_options_are_keyword_only(name):
    parameters = inspect.signature(getattr(hindcast, name)).parameters.values()
    optional = [p.name for p in parameters if p.default is not p.empty and p.kind is not p.KEYWORD_ONLY]
    assert optional == {"simulate": ["seeds"], "whatif": ["configs"]}.get(name, [])


def test_one_name_stands_for_a_list_of_one(tmp_path):
    scenario, log = DATA / "incidents" / "YUNIKORN-3481.release.jsonl", tmp_path / "log.db"
    assert hindcast.run(scenario, log, faults="YUNIKORN-3481").violations
    assert hindcast.rerun(log, faults="YUNIKORN-3509").faults == ["YUNIKORN-3509"]
    with pytest.raises(hindcast.InputError, match="^absent.csv: cannot be read"):
        hindcast.convert("absent.csv", tmp_path / "out.jsonl")
