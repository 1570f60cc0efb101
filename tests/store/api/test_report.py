import pytest
from support.browsing import Page
from support.sample_logs import SIZE, healthy_steps, imported_steps, leaking_steps, write_log

from hindcast import InputError, report
from hindcast.core.forensics.findings import findings
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.observations import Covered
from hindcast.store.forensics.details import finding_details
from hindcast.store.log.reader import open_log
from hindcast.store.report.trace import TracedBook, trace


def page_of(location, steps, tmp_path):
    report(write_log(location, steps), tmp_path / "page.html")
    return Page((tmp_path / "page.html").read_text(encoding="utf-8"))


def test_the_verdict_comes_first_and_nothing_is_loaded(location, tmp_path):
    page = page_of(location, leaking_steps(), tmp_path)
    parts = [
        "The scheduler has leaked 1 GiB memory, 1.5 vcore of node capacity and of queue quota.",
        "2 proven findings in 18 events, 1 still open.",
        "1970-01-01 00:00:09Z, at event 17. It lasted 1 s, to the end of the log.",
        "Whom it blocks",
        "Which bug",
        "What to do",
        "no gaps",
        "node n1: in use vcore up to 1.5 Off by up to 1.5",
        "The order of events",
        "scheduler.log:11",
        "counted as 1.5",
    ]
    assert [part for part in parts if part not in page.text] == []
    assert sorted(parts, key=page.text.index) == parts
    assert all(link.startswith("https://issues.apache.org/") for link in page.links)
    assert "svg" in page.tags
    assert not page.tags & {"script", "link", "img"}


def test_the_trace_shows_the_book_and_the_node_keeping_what_the_application_gave_up(tmp_path):
    with open_log(write_log(tmp_path / "log.db", leaking_steps())) as log:
        details, book = (
            finding_details(log, findings(log.violations())[1]),
            TracedBook("default", "node.allocated", "n2"),
        )
        traced = trace(log, [book], details)
    samples = {sample.idx: (sample.recorded, sample.recounted) for sample in traced.samples[book]}
    assert (samples[11], samples[15], samples[17]) == (({}, {}), (SIZE, SIZE), (SIZE, {}))
    custody = {idx: tuple(has) for idx, has in traced.custody.items()}
    assert (custody[10], custody[12], custody[17]) == ((False, False), (True, True), (False, True))


def test_names_stay_text(tmp_path):
    key = '"><script>alert(1)</script>$\\x$\x1b[2J\u202e{{ 7 * 7 }}'
    page = page_of(tmp_path / "log.db", leaking_steps(key), tmp_path)
    assert "script" not in page.tags
    assert r'"><script>alert(1)</script>$\x$\x1b[2J\u202e{{ 7 * 7 }}' in page.text
    assert not {"\x1b", "\u202e"} & set(page.text)


def test_a_clean_import_says_what_was_not_checked(tmp_path):
    page = page_of(tmp_path / "log.db", imported_steps(), tmp_path)
    assert "No proven violation in 11 events, as far as they could be checked." in page.text
    assert "the capture starts late" in page.text
    assert "not reported" in page.text
    assert "Which bug" not in page.text


def test_the_page_does_not_grow_with_the_log(tmp_path):
    def size(leaks):
        steps = healthy_steps()
        for key in (f"leak-{n:04}" for n in range(leaks)):
            steps += [
                [d.Allocated(key, "app-a", "n1", "recovered", {"vcore": 1})],
                [d.Released(key, "app-a", "n1", postings=("app", "queue", "partition"))],
            ]
        return report(write_log(tmp_path / f"{leaks}.db", steps), tmp_path / "page.html").size_bytes

    assert size(1500) < 1.2 * size(300) < 500_000


def test_it_will_not_overwrite_a_log(tmp_path):
    log = write_log(tmp_path / "log.db", healthy_steps())
    before = log.read_bytes()
    with pytest.raises(InputError, match="is a database"):
        report(log, log)
    assert log.read_bytes() == before


def test_a_log_with_none_of_the_schedulers_books_is_not_called_clean(tmp_path):
    page = page_of(tmp_path / "log.db", [[Covered(())], *healthy_steps()[1:]], tmp_path)
    assert "no leak can show" in page.text
    assert "Nothing is wrong" not in page.text
