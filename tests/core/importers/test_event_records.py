"""Event records with what the recordings lack."""

import pytest
from support.importing import Imported, events, ns

from hindcast.core.history import History
from hindcast.core.importers.builder import Timeline
from hindcast.core.importers.source_events import Tally
from hindcast.core.importers.yunikorn.event_records import EventParser
from hindcast.core.yunikorn.wire import EventRecord, Quantity, WireResource

TYPES = {"APP": 2, "NODE": 3, "QUEUE": 4, "UG": 5}


def script(seconds, text):
    """Records written as `NODE+303 object reference [vcore]`, separated by commas."""
    records = []
    for n, written in enumerate(text.split(","), 1):
        code, name, reference, vcore = (*written.split(), "", "")[:4]
        kind, sign, detail = code.partition("+" if "+" in code else "-")
        size = WireResource({"vcore": Quantity(int(vcore or 500))})
        records.append(
            EventRecord(
                TYPES[kind], ns(seconds) + n, name, reference, 2 + (sign == "-"), int(detail), "", size
            )
        )
    return records


def started(seconds=0):
    return script(seconds, "QUEUE+0 root, NODE+0 n1, NODE+0 n2, QUEUE+405 root.a app")


def placed(seconds, key, app="app", vcore=500):
    text = "APP+201 {0} {1} {2}, NODE+303 n1 {1} {2}, UG+603 ann root.a {2}, APP+200 {0} {1} {2}"
    return script(seconds, text.format(app, key, vcore))


def later(seconds):
    return script(seconds, "NODE+0 another")


def test_a_foreign_pod_is_no_orphan():
    imported = Imported(events(started() + script(1, "NODE+303 n1 daemon") + later(9)))
    assert (imported.partition.charges["daemon"].spec.foreign, imported.violations) == (True, [])


def test_a_resize_shows_only_at_the_release():
    resize, release = "UG+603 ann root.a 400", "UG-603 ann root.a 900, APP-500 app p 900, NODE-303 n1 p 900"
    assert (
        Imported(
            events(started() + placed(1, "p") + script(2, resize) + script(8, release) + later(19))
        ).violations
        == []
    )


def test_a_users_removals_in_quick_succession_balance():
    records = started()
    for n in range(40):
        at, app, size = 1 + n / 20, f"app{n}", 100 + n
        records += (
            script(at, f"QUEUE+405 root.a {app}")
            + placed(at + 0.01, f"a{n}", app, size)
            + placed(at + 0.02, f"b{n}", app, 7)
        )
        records += script(
            at + 0.03,
            f"APP-0 {app}, APP-500 {app} a{n} {size}, APP-500 {app} b{n} 7, UG-603 ann root.a {size + 7},"
            f"NODE-303 n1 a{n} {size}, NODE-303 n1 b{n} 7",
        )
    imported = Imported(events(records + later(9)))

    assert (imported.violations, list(imported.partition.apps)) == ([], ["app"])


def test_1_4_goes_by_key_when_recovering_and_by_uuid_otherwise():
    text = "NODE+303 n1 old, APP+200 app old, APP+201 app new, NODE+303 n2 new, APP+200 app uuid"
    imported = Imported(events(started() + script(1, text)))
    assert {key: pod.node for key, pod in imported.partition.pods.items()} == {"old": "n1", "new": "n2"}


@pytest.mark.parametrize(("placeholder", "real"), [("ph", "real"), ("ph-0", "real-0"), ("uuid1", "uuid2")])
def test_a_swap_onto_another_node(placeholder, real):
    decided = f"APP+201 app ph, NODE+303 n1 ph, APP+200 app {placeholder}, APP+201 app real, NODE+303 n2 real"
    confirmed = f"APP-503 app {placeholder}, APP+200 app {real}, NODE-303 n1 ph"
    imported = Imported(events(started() + script(1, decided) + script(30, confirmed) + later(40)))

    assert {key: pod.node for key, pod in imported.partition.pods.items()} == {"real": "n2"}
    assert imported.violations == []


def test_a_reload_reports_root_again_and_is_no_restart():
    reloaded = Imported(events(started() + placed(1, "p") + script(5, "QUEUE+0 root") + later(9)))
    restarted = Imported(events(started() + placed(1, "p") + started(5)))

    assert (reloaded.gaps, reloaded.per_node) == ([], {"n1": 1})
    assert (restarted.gaps, restarted.per_node) == (["restart"], {})


def test_another_instance_is_a_restart_even_if_its_start_was_missed():
    def read(parser, uuid, records):
        parser.instance(uuid)
        return list(parser.read((("events", "", record) for record in records), Tally()))

    parser = EventParser()
    imported = Imported(
        read(parser, "one", started() + placed(1, "p")) + read(parser, "two", placed(90, "q"))
    )

    assert imported.gaps == ["uncovered", "restart", "late start"]
    assert list(imported.partition.pods) == ["q"]


def test_a_live_leak_is_proven_while_the_source_is_quiet():
    timeline = Timeline(history := History())
    feed = timeline.open()
    for seen in events(started() + placed(1, "p") + script(2, "UG-603 ann root.a, APP-500 app p")):
        timeline.add(feed, seen)

    timeline.advance(ns(2.5))
    assert {v.certainty for v in history.violations()} == {"suspected"}
    timeline.advance(ns(4))
    assert {(v.certainty, v.alloc_key) for v in history.violations()} == {("proven", "p")}
