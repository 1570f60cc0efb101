import pytest

from hindcast import faults
from hindcast.core.diagnosis.circumstances import CIRCUMSTANCES
from hindcast.core.diagnosis.symptoms import SYMPTOMS
from hindcast.core.diagnosis.versions import release_of
from hindcast.core.faults import known_faults
from hindcast.store.catalogue import known_bugs

BUGS = known_bugs()


def test_every_entry_can_be_tested_against_a_finding():
    for bug in BUGS.values():
        assert bug.shows, bug.id
        assert {*bug.shows, *bug.explains} <= SYMPTOMS, bug.id
        assert {*bug.needs, *bug.never, *bug.usually} <= SYMPTOMS | CIRCUMSTANCES.keys(), bug.id


def test_versions_are_releases_and_in_order():
    for bug in BUGS.values():
        releases = [release_of(v) for v in (*filter(None, [bug.since]), *bug.seen_in, *bug.fixed)]
        assert None not in releases, bug.id
        assert releases == sorted(releases), bug.id


def test_every_model_has_an_entry():
    assert {fault.id for fault in faults()} == known_faults().keys()
    assert {
        fault.id for fault in faults(catalogue=True) if not fault.modelled
    } == BUGS.keys() - known_faults()


@pytest.mark.parametrize(
    ("bug", "version", "standing", "upgrade_to"),
    [
        ("YUNIKORN-3036", "1.5.2", "too old", "1.6.2"),
        ("YUNIKORN-3036", "v1.6.1", "affected", "1.6.2"),
        ("YUNIKORN-3036", "1.6", "affected", "1.6.2"),
        ("YUNIKORN-3036", " 1.6.2\n", "fixed", "1.7.0"),
        ("YUNIKORN-3036", "1.10.0", "fixed", None),
        ("YUNIKORN-3036", "1.7.0-SNAPSHOT", "unknown", "1.6.2"),
        ("YUNIKORN-3036", "latest", "unknown", "1.6.2"),
        ("YUNIKORN-3530", "1.1.0", "probably too old", "1.11.0"),
        ("YUNIKORN-3530", "1.9.0", "affected", "1.11.0"),
        ("YUNIKORN-3092", "1.7.0", "possibly affected", "1.8.0"),
        ("YARN-7527", "2.10.1", "fixed", "3.0.3"),
        ("YARN-7527", "3.0.2", "possibly affected", "3.0.3"),
        ("YARN-7527", "3.0.3", "fixed", "3.1.0"),
    ],
)
def test_a_backport_fixes_only_its_own_line(bug, version, standing, upgrade_to):
    assert BUGS[bug].standing(version) == standing
    assert bool(BUGS[bug].why_ruled_out(version)) == (standing in ("fixed", "too old"))
    assert BUGS[bug].advice(version).upgrade_to == upgrade_to


def test_only_a_ticket_has_a_link():
    assert BUGS["YARN-9838"].link == "https://issues.apache.org/jira/browse/YARN-9838"
    assert BUGS["YUNIKORN-USER-SLOT"].link is None
