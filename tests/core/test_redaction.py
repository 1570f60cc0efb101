import gzip
import json
import re

import pytest
from support.paths import RECORDINGS

from hindcast import copy, import_files, replay
from hindcast.core.config import parse_config
from hindcast.core.model.events import Record, encode_event
from hindcast.core.model.events.decisions import AppAdded, AskAdded, NodeAdded, Rejected, Started
from hindcast.core.model.events.observations import Covered, Noted
from hindcast.core.model.events.requests import Ask, Configure, Release, Schedule
from hindcast.core.redaction import Redactor
from hindcast.store.log.reader import open_log

CONFIG = """
partitions:  # ask acme-ops before you edit
  - name: default
    placementrules:
      - {name: tag, value: namespace, create: true, filter: {type: allow, groups: [acme-devs]}}
      - {name: fixed, value: root.acme}
    queues:
      - name: root
        submitacl: "acme-ada,acme-bob acme-devs"
        queues:
          - name: acme
            maxapplications: 3
            properties: {application.sort.policy: fifo, acme.com/owner: acme-ada}
            resources: {max: {memory: 2Gi, vcore: 500m, acme.com/fpga: 2}}
            limits: [{limit: acme's cap, users: [acme-ada], maxapplications: 1}]
"""


def redacted(*events, source=None):
    redactor = Redactor()
    return [redactor.record(Record(1, 1, 0, event, "/home/acme/x.log:7", source)) for event in events]


def everything(records):
    return "\n".join(f"{encode_event(r.event).decode()} {r.origin} {r.source}" for r in records)


def names_in(recording):
    names = set()
    for line in gzip.decompress((recording / "requests.jsonl.gz").read_bytes()).splitlines():
        request = json.loads(line)
        names |= {request.get(field) for field in ("app", "node", "key", "user", "task_group")}
        names |= {*request.get("groups", ()), *request.get("queue", "").split(".")}
    return names - {None, "", "root", "default"}


@pytest.mark.parametrize("name", ["release-race-master", "slot-leak-master", "node-race-1.4.0"])
def test_copy_hides_every_name_and_shows_the_same_violations(tmp_path, name):
    original, shared = tmp_path / "original.db", tmp_path / "shared.db"
    import_files(RECORDINGS / name, original, config=RECORDINGS / name / "queues.yaml")

    copy(original, shared, redact=True)

    def findings(log):
        found = replay(log).violations
        return sorted(repr((v.invariant, v.rule, v.certainty, v.idx, v.healed_idx, v.excess)) for v in found)

    def shown(log):
        with open_log(log) as reader:
            return names & set(re.findall(r"[\w-]+", everything(reader.records())))

    names = names_in(RECORDINGS / name)
    assert findings(shared) == findings(original) != []
    assert len(shown(original)) > 100
    assert shown(shared) == set()


def test_one_name_has_one_stand_in_in_bodies_and_source_text():
    fields = '{"appID": "acme-job", "user": "ada", "labels": {"team": "acme"}, "size": "map[memory:5]"}'
    line = f"2026-01-01T10:00:00.000Z\tINFO\tcore.x\tx.go:1\task added successfully to application\t{fields}"
    reason = "user ada may not submit acme-job to root.Acme.etl from 10.1.2.3"

    rejected, added = redacted(Rejected(reason), AppAdded("acme-job", "root.acme.etl", "ada"), source=line)

    app = added.event
    assert rejected.event.reason == f"user {app.user} may not submit {app.app} to {app.queue} from name-3"
    assert json.loads(added.source.split("\t")[5]) == {
        "appID": app.app,
        "user": app.user,
        "size": "map[memory:5]",
    }
    assert added.source.startswith(line.removesuffix(fields))
    assert (app.queue, added.origin) == ("root.queue-1.queue-2", "file-1:7")


@pytest.mark.parametrize(
    "source",
    [
        "2024-03-01 12:00:00,000 INFO [acme thread] a.b.Scheduler: Accepted application A from user: acme",
        '{"type":2,"objectID":"acme","resource":{"resources":{"acme.com/fpga":{"value":1}}}}',
        '{"type":"acme","name":"acme","allocationTags":{"kubernetes.io/label/acme":"x"}}',
        '{"objectID":"acme","annotations":{"acme":"cut sho',
        "2026-01-01T10:00:00.000Z\tINFO\tshim\tx.go:1\tBuild info: version=acme-1",
        "Ärger bei acme:8041 im Namensraum acme/pod",
    ],
)
def test_unknown_text_is_hidden(source):
    events = Noted("waiting", "acme is full"), Started("yunikorn", "1.6.3-acme")
    assert "acme" not in everything(redacted(*events, source=source))


def test_configuration_keeps_its_meaning():
    config, app = redacted(
        Configure(CONFIG), AppAdded("a", "root.acme", "acme-ada", tags={"namespace": "acme"})
    )

    assert "acme" not in everything([config, app])
    partition = parse_config(config.event.config)["default"]
    queue = partition.queues[app.event.queue]
    assert (queue.max_applications, queue.limits[0].users) == (3, (app.event.user,))
    assert queue.max_resources == {"memory": 2 << 30, "vcore": 500, "resource-1": 2}
    assert queue.properties == {"application.sort.policy": "fifo"}
    assert [(rule.name, rule.value) for rule in partition.spec.rules] == [
        ("tag", "namespace"),
        ("fixed", app.event.queue),
    ]
    assert partition.queues["root"].submit_acl.startswith(f"{app.event.user},")


def test_labels_go_but_selectors_still_match():
    node = NodeAdded("n", attributes={"acme/zone": "acme-east"})
    ask = AskAdded("k", "a", {}, node_selector={"acme/zone": ("acme-east",)})
    inside = Schedule(during=(Ask("acme", "k", {}, tags={"acme": "x"}), Release("acme", "k", "TIMEOUT")))

    ours = redacted(node, ask, inside)

    assert "acme" not in everything(ours)
    assert {key: (value,) for key, value in ours[0].event.attributes.items()} == ours[1].event.node_selector
    assert redacted(Covered(()), node)[1].event.attributes == {}
