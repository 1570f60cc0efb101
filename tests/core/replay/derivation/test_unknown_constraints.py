"""An ask that was never placed is held back in a re-run only if neither room nor a limit explains its wait."""

from support.importing import Imported, asked, console, idle, line, placed, started
from support.paths import ROOT

import hindcast
from hindcast.core.model.events.requests import Ask
from hindcast.core.replay.derivation.derive import derive

ONE_POD = "partitions: [{name: default, queues: [{name: root, queues: [{name: a, resources: {max: {vcore: 500m}}}]}]}]"


def held(*lines, config=None):
    records = Imported(console([*started(), *lines]), config=config).records
    asks = (request for _, request in derive(lambda: records) if isinstance(request, Ask))
    return {ask.key for ask in asks if ask.constraints and ask.constraints.node_affinity == ()}


def test_an_ask_that_had_room_and_no_limit_fits_no_node():
    assert held(asked(1, "p"), *placed(2, "q"), idle(60)) == {"p"}


def test_an_ask_that_was_placed_in_the_end_or_had_no_time_is_left_alone():
    assert held(asked(1, "p"), *placed(50, "p")[1:], asked(59.9, "q"), idle(60)) == set()


def test_an_ask_that_a_limit_held_is_left_alone():
    no_slot = line(1, "Maximum number of running applications reached the queue limit", appID="app")

    assert held(*placed(1, "q"), asked(1, "p"), idle(60), config=ONE_POD) == set()
    assert held(asked(1, "p"), no_slot, idle(60)) == set()


def test_an_ask_that_waited_for_room_is_left_alone():
    full = [text for n in range(12) for text in placed(1, f"q{n}", "n1" if n < 8 else "n2")]
    assert held(*full, asked(1, "p"), idle(60)) == set()


def test_pods_without_their_nodes_are_not_held_to_labels_that_are_unknown(tmp_path):
    hindcast.import_files(sorted((ROOT / "store" / "demo").glob("*.gz")), log := tmp_path / "demo.db")
    assert hindcast.sql(log, "select 1 from events where body like '%node_selector%'").rows

    agreement = hindcast.rerun(log).agreement
    # The re-run has no bug, so the pod of the race is never placed, and the one behind its leak is.
    assert (agreement.only_recorded, agreement.only_decided) == (1, 1)
