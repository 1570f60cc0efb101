import json
from collections import Counter
from functools import partial
from itertools import combinations

import pytest
from msgspec.structs import replace
from support.command import hindcast as command
from support.planning import ask, recorded
from support.scheduling import configure, cores

import hindcast
from hindcast.core.model.constraints import NODE_NAME, Constraints, Requirement
from hindcast.core.model.events import requests as r
from hindcast.core.whatif.measures import Figures, Run
from hindcast.core.whatif.ranges import most_dissenting_pairs, with_ranges
from hindcast.core.whatif.variants import with_load

APP = r.AddApp("a", "root.default")
PACKING = configure({"name": "default"}, nodesortpolicy={"type": "binpacking"})
whatif = partial(hindcast.whatif, workers=1, repeats=1)


def node(name, size=1, **labels):
    return r.AddNode(name, cores(size), labels)


def total(run, figure):
    [found] = (each for each in run.ranges if each.queue is None and each.figure == figure)
    return found


def queue_file(tmp_path, request, name="queues.yaml"):
    (tmp_path / name).write_text(request.config)
    return tmp_path / name


def saved(run, query):
    return hindcast.sql(run.log, query).rows


@pytest.fixture
def four_full_nodes(tmp_path):
    return recorded(
        tmp_path,
        (0, *(node(f"n{n}") for n in range(4)), APP, *(ask(f"p{n}", duration=100) for n in range(4))),
    )


def test_each_value_is_a_run(four_full_nodes):
    runs = whatif(four_full_nodes, nodes=["50%", " 25 %"], load="200%", repeats=3).runs
    assert [(run.config, run.total.wait_max_s, total(run, "wait_max_s").verdict) for run in runs] == [
        ("unchanged", 0, None),
        ("nodes 50%", 100, "worse"),
        ("nodes 25%", 300, "worse"),
        ("load 200%", 100, "worse"),
    ]


def test_a_difference_that_rests_on_a_tie_is_noise(tmp_path):
    """The small pod ties between the nodes, and the large one then waits only if it took the first."""
    log = recorded(
        tmp_path,
        (0, node("n1", 2, gpu="yes"), node("n2", 2), APP, ask("small", duration=100)),
        (10, ask("large", 2, duration=1, node_selector={"gpu": "yes"})),
    )
    packed = whatif(log, queue_file(tmp_path, PACKING), repeats=8).runs[1]
    worst = total(packed, "wait_max_s")
    assert (packed.total.wait_max_s, worst.low, worst.high, worst.verdict) == (90, 0, 90, "within noise")
    assert total(whatif(log, nodes="200%").runs[1], "wait_max_s").verdict is None


def test_other_ties_keep_each_pod_to_the_nodes_that_it_names(tmp_path):
    only_n2 = Constraints(node_affinity=((Requirement(NODE_NAME, values=("n2",)),),))
    pods = [ask("running", node="n3"), ask("pinned", required_node="n1"), ask("picky", constraints=only_n2)]
    cluster = [*(node(f"n{n}") for n in range(4)), r.Foreign("other", "n0", cores(1))]
    log = recorded(tmp_path, (0, *cluster, APP, *pods), (1, ask("one too many")), (10, r.Wait()))
    unplaced = total(whatif(log, load="100%", repeats=4).runs[0], "unplaced")
    assert (unplaced.low, unplaced.high) == (1, 1)


@pytest.mark.parametrize(
    ("changed", "real", "verdict"),
    [
        ((1, 9), None, "better"),
        ((1, 10), None, "within noise"),
        ((21, 30), None, "worse"),
        ((21, 30), 15, "worse"),
        ((21, 30), 5, "within noise"),
        ((26, 30), 5, "worse"),
    ],
)
def test_a_gap_must_be_wider_than_the_models_error(changed, real, verdict):
    def runs(*waits):
        return [Run("run", [], Figures(wait_max_s=wait), 0) for wait in waits]

    _, judged = with_ranges([runs(10, 20), runs(*changed)], [1, 1], real and runs(real)[0])
    assert total(judged, "wait_max_s").verdict == verdict


@pytest.mark.parametrize(
    ("load", "unplaced", "verdict"),
    [("200%", 20, None), ("200%", 21, "worse"), ("50%", 5, None), ("50%", 4, "better"), ("50%", 8, None)],
)
def test_a_count_that_only_follows_the_load_gets_no_verdict(load, unplaced, verdict):
    runs = [[Run("run", [], Figures(unplaced=count), 0)] * 2 for count in (10, unplaced)]
    _, judged = with_ranges(runs, [1, with_load(load).load], None)
    assert total(judged, "unplaced").verdict == verdict


def test_with_enough_repeats_one_outlier_does_not_hide_a_difference():
    def verdict(before, after):
        runs = [[Run("run", [], Figures(wait_max_s=wait), 0) for wait in waits] for waits in (before, after)]
        return total(with_ranges(runs, [1, 1], None)[1], "wait_max_s").verdict

    assert verdict(range(100, 105), [*range(4), 999]) == "within noise"
    assert verdict(range(100, 110), [*range(9), 999]) == "better"


@pytest.mark.parametrize("repeats", [5, 6, 8])
def test_chance_gives_a_verdict_at_most_once_in_a_hundred(repeats):
    rankings = combinations(range(2 * repeats), repeats)
    dissenting = [sum(ranks) - sum(range(repeats)) for ranks in rankings]
    assert 2 * sum(pairs <= most_dissenting_pairs(repeats) for pairs in dissenting) <= len(dissenting) / 100


def test_the_result_does_not_depend_on_the_workers(four_full_nodes):
    options = {"nodes": "50%", "load": "150%", "repeats": 2}
    assert whatif(four_full_nodes, **options, workers=2) == whatif(four_full_nodes, **options)


def test_a_pod_that_only_the_rerun_loses_with_its_node_is_asked_for_again(tmp_path):
    log = recorded(
        tmp_path,
        (0, node("n1", 4), node("n2", 4), APP, ask("short", duration=5)),
        (1, ask("long", 3, duration=1000)),
        (10, r.RemoveNode("n1")),
        (1001, r.Wait()),
    )
    before, after = whatif(log, queue_file(tmp_path, PACKING)).runs
    assert [(run.total.pods, run.total.asked_again) for run in (before, after)] == [(2, 0), (3, 1)]
    assert (after.total.utilisation, after.overrun_s) == (before.total.utilisation, 0)


@pytest.mark.parametrize(("duration", "asked_again"), [(100, 1), (1000, 0)])
def test_a_pod_that_the_log_lost_too_is_not(duration, asked_again, tmp_path):
    """The late pod is still on the node when it goes. In the log it had just ended, or was killed."""
    log = recorded(
        tmp_path,
        (0, node("n", 2), APP, ask("first", duration=50), ask("late", duration=duration)),
        (100, r.RemoveNode("n"), node("m", 2)),
    )
    one_at_a_time = configure({"name": "default", "resources": {"max": {"vcore": 1}}})
    assert whatif(log, queue_file(tmp_path, one_at_a_time)).runs[1].total.asked_again == asked_again


def test_a_pod_that_only_the_rerun_preempts_finishes_its_work(tmp_path):
    log = recorded(
        tmp_path,
        (0, configure({"name": "default"}, {"name": "web"}), node("n"), APP, ask("batch", duration=100)),
        (10, r.AddApp("w", "root.web"), ask("server", app="w", duration=20)),
    )
    guaranteed = configure({"name": "default"}, {"name": "web", "resources": {"guaranteed": {"vcore": 1}}})
    before, after = whatif(log, queue_file(tmp_path, guaranteed)).runs
    assert (after.total.preemptions, after.total.asked_again, after.overrun_s) == (1, 1, 0)
    assert after.total.utilisation == before.total.utilisation


def test_a_queue_that_the_file_lacks_is_named(four_full_nodes, tmp_path):
    forecast = whatif(four_full_nodes, queue_file(tmp_path, configure({"name": "renamed"})))
    assert [run.missing_queues for run in forecast.runs] == [[], ["root.default"]]
    assert forecast.assumptions[0].endswith("lacks had their applications rejected: root.default.")


def test_fewer_or_more_nodes_keep_the_mix_and_take_their_own_pods_along(tmp_path):
    nodes = [
        node(f"n{n}", 8 if n % 4 else 64, pool="cpu" if n % 4 else "gpu", host=f"n{n}") for n in range(16)
    ]
    daemons = [ask(f"daemon-{each.node}", required_node=each.node) for each in nodes]
    others = [r.Foreign(f"proxy-{each.node}", each.node, cores(1)) for each in nodes]
    log = recorded(tmp_path, (0, *nodes, APP, *daemons, *others), (5, r.Wait()))
    shares = ["50%", "150%", "25%:pool=gpu", "0%:pool=cpu"]
    runs = whatif(log, nodes=shares, save=tmp_path / "runs").runs[1:]
    sizes = [
        Counter(
            json.loads(size)["vcore"] // 1000 for [size] in saved(run, "select capacity || '' from nodes")
        )
        for run in runs
    ]
    assert sizes == [{8: 6, 64: 2}, {8: 18, 64: 6}, {8: 12, 64: 1}, {64: 4}]
    assert [(run.total.pods, run.total.unplaced) for run in runs] == [(8, 0), (24, 0), (13, 0), (4, 0)]
    assert hindcast.replay(runs[1].log).violations == []


def test_a_running_pod_whose_node_is_left_out_waits_from_the_switch(four_full_nodes):
    [[placed]] = hindcast.sql(four_full_nodes, "select max(from_idx) from allocations_history").rows
    halved = whatif(four_full_nodes, nodes="50%", start=placed).runs[1].total
    assert (halved.pods, halved.unplaced, halved.wait_max_s) == (2, 0, 100)


def test_load_scales_each_queue_and_keeps_gangs_whole(tmp_path):
    def job(n):
        return 100 * n, r.AddApp(f"j{n}", "root.jobs"), ask(f"p{n}", app=f"j{n}", duration=10)

    def gang(n):
        member = partial(ask, app=f"g{n}", task_group="w")
        app = r.AddApp(f"g{n}", "root.gangs", placeholder_ask=cores(2))
        holders = [member(f"h{n}-{m}", placeholder=True) for m in (1, 2)]
        yield 100 * n + 1, app, *holders
        yield 100 * n + 2, *(member(f"m{n}-{m}", duration=10) for m in (1, 2))

    queues = configure({"name": "jobs"}, {"name": "gangs"}, {"name": "default"})
    moments = [*map(job, range(20)), *(moment for n in range(4) for moment in gang(n))]
    one_large_app = (0, queues, node("n", 100), APP, *(ask(f"a{n}", duration=5) for n in range(8)))
    log = recorded(tmp_path, one_large_app, *sorted(moments, key=lambda moment: moment[0]))
    runs = whatif(log, load=["50%", "150%"], save=tmp_path / "runs").runs
    assert [[(row.pods, row.unplaced) for row in run.queues] for run in runs] == [
        [(8, 0), (16, 0), (20, 0)],
        [(4, 0), (8, 0), (10, 0)],
        [(12, 0), (24, 0), (30, 0)],
    ]
    assert runs[2].total.wait_max_s == 0
    assert saved(runs[2], "select count(*) from allocations") == [(0,)]


def test_a_saved_run_is_the_one_that_was_measured_and_is_never_overwritten(four_full_nodes, tmp_path):
    runs = whatif(four_full_nodes, nodes=["25%", "25%"], repeats=2, save=tmp_path / "runs").runs
    assert [replace(run, log=None) for run in runs] == whatif(
        four_full_nodes, nodes=["25%", "25%"], repeats=2
    ).runs
    assert len({run.log for run in runs}) == len(list((tmp_path / "runs").glob("*.db"))) == 3
    assert saved(runs[1], "select max(seconds) from waits") == [(300,)]
    with pytest.raises(hindcast.InputError, match=r"unchanged\.db: exists"):
        whatif(four_full_nodes, nodes="25%", save=tmp_path / "runs")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({}, "at least one --config, --nodes or --load"),
        ({"nodes": "80"}, "give a percentage"),
        ({"nodes": 0.8}, "give a percentage"),
        ({"load": "+20%"}, "give a percentage"),
        ({"load": "0%"}, "above zero"),
        ({"load": "5000%"}, "limit of 1000%"),
        ({"nodes": "10%"}, "leaves no node"),
        ({"nodes": "50%:pool=gpu"}, "no node in the log has that label"),
        ({"nodes": "50%", "repeats": 0}, "--repeats must be"),
    ],
)
def test_bad_options_are_refused(options, problem, four_full_nodes):
    with pytest.raises(hindcast.InputError, match=problem):
        whatif(four_full_nodes, **options)


def test_the_answer_leads_with_the_verdict_and_charts_it(four_full_nodes, tmp_path):
    config = queue_file(tmp_path, PACKING, "<b>.yaml")
    options = ("--config", config, "--nodes", "50%", "--workers", 1, "--out", tmp_path / "whatif.html")
    lines = [
        " ".join(line.split()) for line in command("whatif", four_full_nodes, *options).stdout.splitlines()
    ]
    assert lines[0].endswith("<b>.yaml: every difference is within noise.")
    assert lines[1].startswith("nodes 50%: worse in mean wait")
    assert "nodes 50% | o| 1.7 min worse" in lines
    page = (tmp_path / "whatif.html").read_text(encoding="utf-8")
    assert '<svg class="range proven"' in page
    assert "&lt;b&gt;.yaml" in page
