import json
from functools import partial
from random import Random

import pytest
from msgspec.structs import replace
from support.command import hindcast as command
from support.paths import RECORDINGS
from support.planning import ask, recorded
from support.sample_logs import write_log
from support.scheduling import configure, cores

import hindcast
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.observations import Covered, Noted
from hindcast.core.workloads.generated.choices import Feature, SeededChoices
from hindcast.core.workloads.generated.workload import generate

NODE, APP = r.AddNode("n", cores(8)), r.AddApp("a", "root.batch")


def capped(most):
    return configure({"name": "batch", "resources": {"max": {"vcore": most}}})


def waits(run, queue="root.batch"):
    [row] = (row for row in run.queues if row.queue == queue)
    return row.wait_median_s, row.wait_p95_s, row.wait_max_s


@pytest.fixture
def record(tmp_path):
    return partial(recorded, tmp_path)


@pytest.fixture
def whatif(tmp_path):
    def whatif(log, *configs, **options):
        paths = [tmp_path / f"{n}.yaml" for n in range(len(configs))]
        for path, config in zip(paths, configs, strict=True):
            path.write_text(config.config)
        return hindcast.whatif(log, paths, workers=1, repeats=1, **options)

    return whatif


@pytest.fixture
def one_at_a_time(record):
    releases = [(100 * (n + 1), r.Release("a", f"p{n}")) for n in range(4)]
    return record((0, capped(1), NODE, APP, *(ask(f"p{n}") for n in range(4))), *releases)


def test_a_pod_placed_sooner_ends_sooner(one_at_a_time, whatif):
    forecast = whatif(one_at_a_time, capped(2), capped(4))
    assert [waits(run) for run in forecast.runs] == [(150, 300, 300), (50, 100, 100), (0, 0, 0)]
    assert [run.total.utilisation for run in forecast.runs] == [{"vcore": 1 / 8}] * 3
    assert forecast.recorded.queues == forecast.runs[0].queues
    assert (forecast.fidelity.pods, forecast.fidelity.alike, forecast.assumptions) == (4, 4, [])


def test_the_past_stays_as_it_was(one_at_a_time, whatif, record):
    [[placed]] = hindcast.sql(
        one_at_a_time, "select from_idx from allocations_history where alloc_key = 'p1'"
    ).rows
    unchanged, raised = whatif(one_at_a_time, capped(2), start=placed).runs
    assert (raised.total.pods, waits(unchanged), waits(raised)) == (2, (250, 300, 300), (150, 200, 200))


def test_a_pruned_log_is_run_from_where_it_begins(one_at_a_time, whatif):
    hindcast.prune(one_at_a_time, "1970-01-01T00:02:00Z")
    forecast = whatif(one_at_a_time, capped(2))
    assert [(run.total.pods, waits(run)[2]) for run in forecast.runs] == [(2, 200), (2, 100)]
    assert forecast.fidelity.alike == 2


def test_a_running_pod_keeps_only_the_rest_of_its_time(record, whatif):
    log = record(
        (0, capped(2), NODE, APP, ask("p", duration=100)), (60, r.Wait()), (70, ask("q", duration=5))
    )
    assert [waits(run)[2] for run in whatif(log, capped(1), start="1970-01-01T00:01:05Z").runs] == [0, 30]


def test_a_removal_waits_for_the_work_that_it_followed(record, whatif):
    log = record((0, capped(2), NODE, APP, ask("p"), ask("q")), (100, r.RemoveApp("a")))
    tight = whatif(log, capped(1)).runs[1]
    assert (waits(tight)[2], tight.total.unplaced, tight.overrun_s) == (100, 0, 100)
    assert tight.total.utilisation == {"vcore": 1 / 8}


def test_a_pod_never_placed_waits_until_the_run_ends_unless_it_was_withdrawn(record, whatif):
    log = record(
        (0, capped(2), NODE, APP, ask("p", 2), ask("withdrawn", 2)),
        (10, r.Release("a", "withdrawn")),
        (20, r.Release("a", "p")),
        (500, r.Wait()),
    )
    tight = whatif(log, capped(1)).runs[1]
    assert (tight.total.unplaced, waits(tight)) == (2, (255, 500, 500))


def test_a_pod_still_running_at_the_end_never_makes_room(record, whatif):
    log = record((0, capped(2), NODE, APP, ask("service")), (10, ask("job", duration=5)), (100, r.Wait()))
    forecast = whatif(log, capped(1))
    assert (forecast.runs[1].total.unplaced, waits(forecast.runs[1])[2]) == (1, 90)
    assert "1 pod still running" in forecast.assumptions[0]


def test_an_application_that_idles_sooner_is_submitted_again(record, whatif):
    log = record(
        (0, capped(1), NODE, APP, ask("p", duration=100), ask("q", duration=100)),
        (190, ask("late", duration=1)),
    )
    assert [(run.total.pods, run.total.unplaced) for run in whatif(log, capped(2)).runs] == [(3, 0), (3, 0)]


def test_two_pods_with_one_key_may_overlap(record, whatif):
    log = record(
        (0, capped(2), NODE, APP, ask("other", duration=100), ask("p", duration=10)),
        (20, ask("p", duration=10)),
    )
    assert waits(whatif(log, capped(1)).runs[1]) == (90, 100, 100)


def test_a_gangs_members_wait_for_its_placeholders(record, whatif):
    gang = r.AddApp("g", "root.batch", placeholder_ask=cores(2))
    log = record(
        (0, capped(3), NODE, APP, ask("p", duration=100)),
        (1, gang, *(ask(f"ph{n}", app="g", task_group="w", placeholder=True) for n in (1, 2))),
        (2, *(ask(f"m{n}", app="g", task_group="w") for n in (1, 2))),
        (12, r.RemoveApp("g")),
    )
    tight = whatif(log, capped(2)).runs[1]
    # p and ph1 start at once, ph2 at 100 s, and only then both members.
    assert (tight.total.pods, tight.total.unplaced, waits(tight), tight.overrun_s) == (5, 0, (98, 99, 99), 10)


def test_the_members_of_a_gang_that_fails_are_never_placed(record, whatif):
    gang = r.AddApp("g", "root.batch", placeholder_ask=cores(2), gang_style="Hard", gang_timeout=30)
    log = record(
        (0, capped(3), NODE, APP, ask("p", duration=100)),
        (1, gang, *(ask(f"ph{n}", app="g", task_group="w", placeholder=True) for n in (1, 2))),
        (2, *(ask(f"m{n}", app="g", task_group="w", duration=10) for n in (1, 2))),
    )
    tight = whatif(log, capped(2)).runs[1]
    assert (tight.total.unplaced, waits(tight)[2]) == (3, 98)


def test_a_victim_that_is_spared_runs_as_long_as_its_neighbours(record, whatif):
    def queues(**partition):
        return configure(
            {"name": "batch"}, {"name": "web", "resources": {"guaranteed": {"vcore": 8}}}, **partition
        )

    log = record(
        (0, queues(), NODE, APP, ask("earlier", 8)),
        (200, r.Release("a", "earlier"), ask("victim", 8)),
        (210, r.AddApp("w", "root.web"), ask("server", 8, app="w", duration=10)),
        (1000, r.Wait()),
    )
    unchanged, gentle = whatif(log, queues(preemption={"enabled": False})).runs
    assert [(run.total.preemptions, waits(run, "root.web")[2]) for run in (unchanged, gentle)] == [
        (1, 30),
        (0, 190),
    ]
    assert unchanged.total.asked_again == 0


def test_rejections_count_in_the_queue_that_the_application_ran_in(one_at_a_time, whatif):
    [row] = whatif(one_at_a_time, configure({"name": "renamed"})).runs[1].queues
    assert (row.queue, row.rejections, row.pods) == ("root.batch", 1, 0)


def test_an_application_that_was_rejected_gets_its_chance(record, whatif):
    log = record(
        (0, configure({"name": "other"}), NODE, APP, ask("p"), ask("q")),
        (40, r.Release("a", "p")),
        (50, r.Release("a")),
    )
    unchanged, admitted = whatif(log, capped(1)).runs
    assert (unchanged.total.rejections, admitted.total.rejections, waits(admitted)[2]) == (1, 0, 40)


def test_later_reloads_are_replaced_but_kept_in_the_unchanged_run(record, whatif):
    log = record((0, capped(1), NODE, APP, ask("p", duration=100), ask("q", duration=100)), (30, capped(2)))
    assert [waits(run)[2] for run in whatif(log, capped(1)).runs] == [30, 100]


def test_a_pod_lives_through_a_restart(record, whatif):
    log = record((0, capped(2), NODE, APP, ask("p"), ask("q")), (40, r.Restart()), (100, r.Release("a")))
    assert [(run.total.pods, waits(run)[2]) for run in whatif(log, capped(1)).runs] == [(2, 0), (2, 100)]


def test_an_imported_pod_lives_through_a_restart(tmp_path, whatif):
    node, app = d.NodeAdded("n", cores(8)), d.AppAdded("a", "root.batch")

    def placed(key, how):
        return [d.AskAdded(key, "a", cores(1), recovered=how == "recovered"), d.Allocated(key, "a", "n", how)]

    steps = [
        [
            Covered(("app.allocated",)),
            d.Started("yunikorn"),
            node,
            app,
            *placed("p", "scheduled"),
            *placed("q", "scheduled"),
        ],
        [d.Started("yunikorn", restart=True)],
        [node, app, *placed("p", "recovered"), *placed("q", "recovered")],
        [d.Released("p", "a", "n"), d.Released("q", "a", "n")],
        [Noted("end")],
    ]
    forecast = whatif(write_log(tmp_path / "log.db", steps), capped(1))
    assert [(run.total.pods, waits(run)[2]) for run in forecast.runs] == [(2, 0), (2, 3)]


@pytest.mark.parametrize("seed", range(12))
def test_the_unchanged_rerun_of_our_own_log_is_exact(seed, record, whatif):
    choices = SeededChoices(Random(seed).random)
    choices.features -= {
        Feature.RACES,
        Feature.FAILED_BINDS,
        Feature.RESTARTS,
        Feature.MISTAKES,
        Feature.RECOVERED_PODS,
    }
    scenario = [
        (at_ns / 1e9, request) for at_ns, request in generate(choices) if not isinstance(request, r.Schedule)
    ]
    forecast = whatif(record(*scenario), scenario[0][1])
    assert forecast.fidelity.pods > 0 == forecast.fidelity.wait_error_max_s
    assert forecast.runs[0].total.preemptions == forecast.recorded.total.preemptions


def test_a_real_recording_is_modelled_closely_and_a_quota_lengthens_its_waits(tmp_path):
    folder, log, tight = RECORDINGS / "healthy-master", tmp_path / "log.db", tmp_path / "tight.yaml"
    hindcast.import_files(folder / "events-stream.jsonl.gz", log, config=folder / "queues.yaml")
    quota = "- name: adhoc\n                resources: {max: {vcore: 6}}\n"
    tight.write_text((folder / "queues.yaml").read_text().replace("- name: adhoc\n", quota))
    forecast = hindcast.whatif(log, tight, workers=1, repeats=1)
    assert forecast.fidelity.alike > 0.9 * forecast.fidelity.pods > 300
    before, after = (waits(run, "root.batch.adhoc")[2] for run in forecast.runs)
    assert after > 5 * before
    printed = command("whatif", log, "--config", tight, "--workers", 1, "--repeats", 1).stdout
    for phrase in (
        "one run cannot tell a difference from noise",
        "fared as in the log",
        "Assumed",
        "not the code that wrote the log",
    ):
        assert phrase in printed
    hindcast.prune(log, 1500)
    fidelity = hindcast.whatif(log, load="100%", workers=1, repeats=1).fidelity
    assert fidelity.alike > 0.8 * fidelity.pods > 10


def test_the_command_takes_several_files_after_one_option(one_at_a_time, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for most in (2, 4):
        (tmp_path / f"{most}.yaml").write_text(capped(most).config)
    arguments = ("whatif", one_at_a_time, "--config", "2.yaml", "4.yaml", "--workers", 1)
    assert [run["config"] for run in json.loads(command(*arguments, "--json").stdout)["runs"]] == [
        "unchanged",
        "2.yaml",
        "4.yaml",
    ]
    lines = [" ".join(line.split()) for line in command(*arguments).stdout.splitlines()]
    assert "root.batch unchanged 4 2.5 min 2.5 min 5 min 5 min 12.5%" in lines
    assert "4.yaml 4 0 (better) 0 (better) 0 (better) 0 (better) 12.5%" in lines


def test_a_bad_configuration_is_refused_before_the_log_is_opened(tmp_path, whatif):
    with pytest.raises(hindcast.InputError, match=r"1\.yaml:1: .*vcore"):
        whatif(tmp_path / "missing.db", capped(1), capped("lots"))


def test_a_configuration_without_the_logs_partition_is_refused(one_at_a_time, whatif):
    elsewhere = replace(capped(1), config=capped(1).config.replace('"default"', '"other"'))
    with pytest.raises(hindcast.InputError, match="has no partition 'default'"):
        whatif(one_at_a_time, elsewhere)
