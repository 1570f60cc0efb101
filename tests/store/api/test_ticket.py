import re

import pytest
from markdown_it import MarkdownIt
from support.paths import RECORDINGS
from support.scheduling import cores

from hindcast import InputError, import_files, report, run
from hindcast.core.model.events import requests as r
from hindcast.store.files.outputs import write_scenario

RACE = RECORDINGS / "release-race-1.6.3"


def ticket(log, **options):
    report(log, log.with_suffix(".md"), **options)
    return log.with_suffix(".md").read_text(encoding="utf-8")


def test_a_ticket_has_the_proof_and_a_reproduction_that_runs(tmp_path):
    import_files(RACE / "scheduler.log.gz", log := tmp_path / "log.db")
    text = ticket(log, scheduler_version="1.6.3")
    sections = dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", text))
    assert "1.6.3" in sections["Version"]
    assert "no application holds it" in sections["Symptom"]
    assert sections["Order of events"].index("allocated") < sections["Order of events"].index("released")
    assert "node not found while releasing allocation" in sections["The lines that show it"]
    assert "browse/YUNIKORN-3481" in sections["Known bugs"]
    assert str(RECORDINGS) not in text
    (scenario := tmp_path / "reproduction.jsonl").write_text(re.search(r"(?s)```json\n(.*?)```", text)[1])
    assert run(scenario, tmp_path / "again.db", faults=["YUNIKORN-3481"]).violations


def test_a_dump_gives_a_candidate_and_says_why_there_is_no_reproduction(tmp_path):
    import_files(RECORDINGS / "slot-leak-master" / "statedump.json.gz", log := tmp_path / "log.db")
    text = ticket(log)
    assert "YUNIKORN-3530" in text
    assert "There is none, because the records may not hold its cause" in text


def test_names_stay_text(tmp_path):
    name = "`` ``` <img src=x> | [a](http://b) **c**\n# d"
    requests = [r.AddNode(name, cores(1)), r.AddApp(name, "root.default"), r.Ask(name, name, cores(1))]
    write_scenario(tmp_path / "s.jsonl", [(0, q) for q in (*requests, r.Schedule((r.Release(name, name),)))])
    run(tmp_path / "s.jsonl", log := tmp_path / "log.db", faults=["YUNIKORN-3481"])
    html = MarkdownIt().enable("table").render(ticket(log))
    assert "&lt;img" in html
    assert not re.search(r"img|http://b|\*\*c", re.sub(r"(?s)<code.*?</code>", "", html))


def test_only_a_ticket_of_ours_is_replaced(tmp_path):
    write_scenario(tmp_path / "s.jsonl", [(0, r.AddNode("n", cores(1)))])
    run(tmp_path / "s.jsonl", log := tmp_path / "log.db")
    assert ticket(log) == ticket(log)
    assert ticket(log).startswith("# No finding")
    log.with_suffix(".md").write_text("# My notes\n")
    with pytest.raises(InputError, match="exists and is not"):
        ticket(log)
