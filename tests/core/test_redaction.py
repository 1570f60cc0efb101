import gzip
import json
import re
from itertools import count

import pytest
from msgspec import inspect
from support.paths import CLUSTERS, RECORDINGS

from hindcast import copy, import_files, waiting
from hindcast.core.config import parse_config
from hindcast.core.config.writer import write_config
from hindcast.core.history import History
from hindcast.core.model.constraints import Constraints, Requirement, Taint, Toleration
from hindcast.core.model.events import AnyEvent, Record, encode_event
from hindcast.core.model.events.decisions import AppAdded, NodeAdded, Rejected, Started
from hindcast.core.model.events.notes import SlotNote
from hindcast.core.model.events.observations import YARN_SOURCE, Covered, Noted
from hindcast.core.model.events.requests import AddApp, AddNode, Ask, Configure
from hindcast.core.redaction import Redactor
from hindcast.core.redaction.records import may_hold_text
from hindcast.core.replay.rerun import first_divergence, rerun
from hindcast.core.scheduler.driver import Scheduler
from hindcast.store.api.simulate import scenario_of
from hindcast.store.log.reader import open_log

CONFIG = """
partitions:  # ask acme-ops before you edit
  - name: default
    placementrules:
      - {name: provided}
      - {name: tag, value: acme/team, create: true, filter: {type: allow, groups: [acme-devs]}}
      - {name: user, create: true, filter: {users: ['^[aA]cme[.-]|^77|^a b']}}
      - {name: fixed, value: root.acme}
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: 471100
            adminacl: "acme-ada,acme/bad acme-devs"
          - name: acme
            maxapplications: 3
            properties: {application.sort.policy: fifo, application.owner: acme-ada, preemption.delay: acme}
            resources: {max: {memory: 2Gi, vcore: 500m, acme.com/fpga: 2}}
            limits: [{limit: acme's cap, users: [acme-ada], maxapplications: 1}]
"""
EVENT_TYPES = inspect.type_info(AnyEvent).types


def redact(records):
    return list(map(Redactor(records).record, records))


def redacted(*events, source=None):
    return redact([Record(1, 1, 0, event, "/home/acme/x.log:7", source) for event in events])


def everything(records):
    return "\n".join(f"{encode_event(r.event).decode()} {r.origin} {r.source}" for r in records)


def played(scenario):
    history, records = History(), []
    history.listeners.append(lambda step, touched: records.extend(step))
    Scheduler(history).play(scenario)
    return records


def assert_reruns_alike(records):
    assert first_divergence(records, rerun(History(), records)) is None


def marked(kind, mark, inside=()):
    """Values of a type, with a marked name wherever text can stand."""
    match kind:
        case inspect.UnionType(types=types):
            return [value for each in types for value in marked(each, mark, inside)]
        case inspect.StructType(cls=cls, fields=fields) if inside.count(cls) < 2:
            choices = {field.name: marked(field.type, mark, (*inside, cls)) for field in fields}
            most = max(map(len, choices.values()), default=1)
            return [
                cls(**{name: one[n % len(one)] for name, one in choices.items() if one}) for n in range(most)
            ]
        case inspect.VarTupleType(item_type=item):
            return [tuple(marked(item, mark, inside))]
        case inspect.DictType(value_type=value):
            return [{mark(): each for each in marked(value, mark, inside)}]
        case inspect.LiteralType(values=values):
            return [values[0]]
        case inspect.StrType():
            return [mark()]
        case inspect.IntType() | inspect.FloatType() | inspect.BoolType():
            return [1]
        case inspect.NoneType() | inspect.StructType():
            return []
    raise AssertionError(f"teach this test and the redactor about {kind}")


@pytest.mark.parametrize(
    "shape",
    ["acme{}", "root.Acme{}", "9182736{}", "the acme{} pod", "arn:aws:iam::9182736{}:role/a", "^acme{}.*"],
)
def test_no_field_of_any_event_keeps_a_marked_name(shape):
    numbers = count()
    events = [e for kind in EVENT_TYPES for e in marked(kind, lambda: shape.format(next(numbers)))]

    assert {type(event) for event in events} == {kind.cls for kind in EVENT_TYPES}
    assert not re.findall("(?i).{,60}(?:acme|9182736)", everything(redacted(*events, source=shape)))


def structs_in(kind, found):
    if isinstance(kind, inspect.StructType):
        if kind.cls not in found:
            found[kind.cls] = kind.fields
            for field in kind.fields:
                structs_in(field.type, found)
    else:
        for inner in getattr(kind, "types", [getattr(kind, "item_type", None)]):
            inner and structs_in(inner, found)
    return found


def test_every_field_that_can_hold_text_is_listed():
    """A field that fails this is dropped from redacted logs. List it in core/redaction/fields.py."""
    treatment = Redactor([]).fields.treatment
    structs = structs_in(inspect.type_info(AnyEvent), {})

    assert Requirement in structs
    assert not [
        f"{owner.__name__}.{field.name}"
        for owner, fields in structs.items()
        for field in fields
        if may_hold_text(field.type) and not treatment(owner, field.name)
    ]


def test_a_field_that_is_not_listed_is_dropped():
    class Later(NodeAdded, frozen=True, tag="node_added", kw_only=True):
        owner: str
        rack: str | None = None
        extras: dict[str, int] = {}

    (record,) = redacted(Later("n", owner="acme", rack="acme", extras={"acme": 1}))

    assert record.event == Later("node-1", owner="")


@pytest.mark.parametrize("seed", range(12))
def test_a_random_history_reruns_alike(seed):
    assert_reruns_alike(redact(played(scenario_of(seed))))


def test_placement_rules_lead_to_the_same_queues():
    quota = {"Namespace.ResourceQuota": '{"resources":{"acme.com/fpga":{"value":2}}}'}
    submissions = [
        {"queue": "471100"},
        {"queue": "root.ACME"},
        {"queue": "acme queue"},
        {"user": "Acme.Ada"},
        {"user": "acme.ada"},
        {"user": "7700123"},
        {"user": "7700123", "groups": ("acme-devs",)},
        {"user": "a b"},
        {"user": "other"},
        {"user": "acme-devs", "tags": {"ACME/team": "Acme-Blue", "acme/secret": "x"} | quota},
        {"user": "acme-devs", "tags": {"acme/team": "root.acme-red.acme"}},
    ]
    requests = [Configure(CONFIG), *(AddApp(f"acme{n}", **given) for n, given in enumerate(submissions))]
    original = played([(0, request) for request in (*requests, Configure(CONFIG + "#"), Configure("acme:"))])

    hidden = redact(original)

    assert_reruns_alike(hidden)
    assert not re.search("(?i)acme|471100|7700123", everything(hidden))
    assert len({r.event.queue for r in hidden if isinstance(r.event, AppAdded)} - {None}) == 6
    assert sum(isinstance(r.event, Rejected) for r in hidden) == 4


def test_ties_between_names_fall_the_same_way():
    names = ["zeta", "team-a", "team", "default", "batch", "7", *(f"n{n}" for n in range(12, 0, -1))]

    nodes = [r.event.node for r in redacted(*map(NodeAdded, names))]
    paths = [f"root.{name}{below}" for name in names for below in ("", ".x")]
    queues = [r.event.queue for r in redacted(*(AppAdded("a", path) for path in paths))]

    for real, hidden in ((names, nodes), (paths, queues)):
        assert sorted(hidden) == [hidden[real.index(name)] for name in sorted(real)]


def test_constraints_still_match_what_they_did():
    tests = (Requirement("acme/disks", "Gt", ("918273",)), Requirement("metadata.name", "In", ("acme-1",)))
    rules = Constraints(node_affinity=(tests,), tolerations=(Toleration("acme/team", "acme"),))
    small, large, ask = (
        record.event
        for record in redacted(
            AddNode("acme-0", {}, {"acme/disks": "5", "acme/zone": "east"}),
            AddNode("acme-1", {}, {"acme/disks": "1000000"}, taints=(Taint("acme/team", "acme"),)),
            Ask("a", "k", {}, node_selector={"acme/zone": ("east",)}, constraints=rules),
        )
    )

    ((more, named),), (toleration,) = ask.constraints.node_affinity, ask.constraints.tolerations
    assert int(small.attributes[more.key]) < int(more.values[0]) < int(large.attributes[more.key]) == 3
    assert (named.key, named.values) == ("metadata.name", (large.node,))
    assert (toleration.key, toleration.value) == (large.taints[0].key, large.taints[0].value)
    assert [small.attributes[key] in values for key, values in ask.node_selector.items()] == [True]


def names_in(recording):
    names = set()
    for line in gzip.decompress((recording / "requests.jsonl.gz").read_bytes()).splitlines():
        request = json.loads(line)
        names |= {request.get(field) for field in ("app", "node", "key", "user", "task_group")}
        names |= {*request.get("groups", ()), *request.get("queue", "").split(".")}
    return names - {None, "", "root", "default"}


def names_of_pods(cluster):
    pods = [
        pod["metadata"]
        for pod in json.loads(gzip.decompress((cluster / "pods.json.gz").read_bytes()))["items"]
    ]
    return {pod[field] for pod in pods for field in ("name", "namespace", "uid")} - {"default", "kube-system"}


@pytest.mark.parametrize(
    ("folder", "names_from"),
    [(RECORDINGS / "node-race-1.4.0", names_in), (CLUSTERS / "edge-1.8.0", names_of_pods)],
)
def test_copy_hides_every_name_and_gives_the_same_answers(tmp_path, folder, names_from):
    original, shared = tmp_path / "original.db", tmp_path / "shared.db"
    import_files(folder, original, config=next(folder.glob("queues.yaml"), None))

    copy(original, shared, redact=True)

    def answers(log):
        with open_log(log) as reader:
            found = [
                (v.invariant, v.rule, v.certainty, v.idx, v.healed_idx, v.excess) for v in reader.violations()
            ]
        return sorted(map(repr, found)), [(pod.reason, pod.seconds) for pod in waiting(log)]

    def shown(log):
        with open_log(log) as reader:
            return names & set(re.findall(r"[\w-]+", everything(reader.records())))

    names = names_from(folder)
    assert answers(shared) == answers(original) and answers(shared)[0]
    assert len(shown(original)) > len(names) / 2
    assert shown(shared) == set()


def test_one_name_has_one_stand_in_in_bodies_and_source_text():
    fields = (
        '{"appID": "acme-job", "user": "ada", "labels": {"team": "acme"}, "size": "map[memory:8589934592]"}'
    )
    line = f"2026-01-01T10:00:00.000Z\tINFO\tcore.scheduler\tobjects/application.go:1\task added\t{fields}"
    reason = "user ada may not submit acme-job to root.acme.etl from 10.1.2.3"

    rejected, added = redacted(Rejected(reason), AppAdded("acme-job", "root.acme.etl", "ada"), source=line)

    assert rejected.event.reason == "user user-1 may not submit app-1 to root.queue-1.queue-2 from name-1"
    assert added.event == AppAdded("app-1", "root.queue-1.queue-2", "user-1")
    assert added.source == line.replace(
        fields, '{"appID":"app-1","user":"user-1","size":"map[memory:8589934592]"}'
    )
    assert added.origin == "file-1:7"


def test_a_yarn_line_keeps_its_words_and_numbers():
    line = (
        "2024-03-01 12:00:00,000 INFO {}ParentQueue: assignedContainer queue={} usedCapacity=0.25 on host {} "
    )
    line += "used=<memory:-1048576, vCores:1>"
    source = line.format("[acme] org.acme.", "etl", "acme:8041")

    record, _ = redacted(AppAdded("a", "root.etl"), NodeAdded("acme:8041"), source=source)

    assert record.source == line.format("", "queue-1", "node-1")


@pytest.mark.parametrize(
    "source",
    [
        "2024-03-01 12:00:00,000 INFO [acme thread] a.b.AcmeScheduler: Accepted application A from user: acme",
        '{"type":2,"objectID":"acme","resource":{"resources":{"acme.com/fpga":{"value":1}}}}',
        '{"type":"acme","name":"acme","allocationTags":{"kubernetes.io/label/acme":"x"}}',
        '{"acme":1,"uid":918273645091,"user":"admin"}',
        '{"objectID":"acme","annotations":{"acme":"cut sho',
        "2026-01-01T10:00:00.000Z\tINFO\tshim.acme\tacme/x.go:1\tBuild info: version=acme-1",
        "Ärger bei acme:8041 im Namensraum acme/pod, Konto 918273645091",
    ],
)
def test_unknown_text_is_hidden(source):
    events = Noted("waiting", "acme is full"), Started("yunikorn", "1.6.3-acme")
    assert not re.search("(?i)acme|918273|admin", everything(redacted(*events, source=source)))


def test_our_own_words_stay_although_the_cluster_uses_them_as_names():
    own = [Covered(("node.allocated",), (YARN_SOURCE,)), Noted("waiting", SlotNote.NO_QUEUE_SLOT.value)]

    records = redacted(*own, AppAdded("waiting", "root.queue", "log"))

    assert [record.event for record in records] == [*own, AppAdded("app-1", "root.queue-1", "user-1")]


def test_a_written_configuration_reads_back_the_same():
    generated = (r for seed in range(30) for _, r in scenario_of(seed)[:1])
    for text in (CONFIG, *(request.config for request in generated)):
        assert parse_config(write_config(parse_config(text))) == parse_config(text)
