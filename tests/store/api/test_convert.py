import json

import pytest

from hindcast.core.config import parse_config
from hindcast.core.errors import InputError
from hindcast.core.model.events.requests import AddApp, AddNode, Ask
from hindcast.store.api.convert import convert
from hindcast.store.files.inputs import read_scenario

SECOND, MIB = 10**9, 1 << 20
NODES = "sn,cpu_milli,memory_mib,gpu,model\ngpu-1,8000,4096,2,T4\ncpu-1,4000,1024,0,\n"
HEADER = (
    "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,creation_time,deletion_time,scheduled_time\n"
)
PODS = HEADER + "late,1000,0,0,0,,BE,40,70,\nearly,2000,512,2,1000,T4|V100|T4,LS,10,1234567,12\n"
EXPECTED = [
    (0, AddNode("gpu-1", {"vcore": 8000, "memory": 4096 * MIB, "gpu_milli": 2000}, {"model": "T4"})),
    (0, AddNode("cpu-1", {"vcore": 4000, "memory": 1024 * MIB})),
    (10 * SECOND, AddApp("early", "root.ls")),
    (
        10 * SECOND,
        Ask(
            "early",
            "early",
            {"vcore": 2000, "memory": 512 * MIB, "gpu_milli": 2000},
            node_selector={"model": ("T4", "V100")},
            duration=1234555,
        ),
    ),
    (40 * SECOND, AddApp("late", "root.be")),
    (40 * SECOND, Ask("late", "late", {"vcore": 1000}, duration=30)),
]


@pytest.fixture
def converted(tmp_path):
    def run(*texts, **options):
        paths = [tmp_path / f"trace{number}" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        result = convert(paths, tmp_path / "out.jsonl", **options)
        return result, list(read_scenario(tmp_path / "out.jsonl"))

    return run


def of_type(cls, timed):
    return [(at_ns, request) for at_ns, request in timed if isinstance(request, cls)]


SAVED = {
    "clean": lambda text: text,
    "semicolons and a BOM": lambda text: "\ufeffsep=;\r\n" + text.replace(",", ";").replace("\n", "\r\n"),
    "tabs and CR": lambda text: text.replace(",", "\t").replace("\n", "\r"),
    "titles and blank rows": lambda text: "Trace,,\n\n" + text.replace("\n", "\n,,,,\n\n"),
    "columns reversed": lambda text: "\n".join(",".join(row.split(",")[::-1]) for row in text.splitlines()),
    "headers retyped": lambda text: text.replace("cpu_milli", " CPU Milli"),
    "header repeated": lambda text: text + text.partition("\n")[0],
    "numbers formatted": lambda text: text.replace("1234567", '"1,234,567"').replace(",12\n", ",12.0\n"),
    "thousands": lambda text: text.replace("2000", '"2,000"').replace("8000", "8\u00a0000"),
    "exponents": lambda text: text.replace("4096", "4.0960E+03"),
    "totals": lambda text: text + "Total,12000,5120,2,,,,,,\n",
    "NaN for empty": lambda text: text.replace(",\n", ",NaN\n"),
}


@pytest.mark.parametrize("form", SAVED)
def test_alibaba(converted, form):
    result, timed = converted(SAVED[form](PODS), SAVED[form](NODES))
    assert timed[1:] == EXPECTED
    assert list(parse_config(timed[0][1].config)["default"].queues) == ["root", "root.be", "root.ls"]
    assert [file.format for file in result.files] == ["alibaba-pods", "alibaba-nodes"]
    assert (result.requests, result.nodes, result.pods, result.warnings) == (7, 2, 2, [])


def test_pods_that_could_never_run_are_left_out_by_name(converted):
    result, timed = converted(
        NODES, PODS + "huge,9000,1,0,0,,BE,1,2,\nrare,1,1,1,1,A10,BE,1,2,\nbrief,1,1,0,0,,BE,1,1,"
    )
    assert timed[1:] == EXPECTED
    assert result.warnings == [
        "left out 2 pods that no node could hold: huge, rare",
        "left out 1 pod that ran for no time: brief",
    ]


def test_fewer_nodes_keep_the_mix_and_every_model(converted):
    models = ["T4"] * 60 + ["G2"] * 30 + ["A10"]
    nodes = "sn,cpu_milli,memory_mib,gpu,model\n" + "".join(
        f"n{n},8000,999,2,{m}\n" for n, m in enumerate(models)
    )
    _, timed = converted(nodes, PODS, nodes=9)
    assert [node.attributes["model"] for _, node in of_type(AddNode, timed)] == ["T4"] * 5 + ["G2"] * 3 + [
        "A10"
    ]


def test_the_first_jobs_arrive_faster_and_run_as_long(converted):
    _, timed = converted(NODES, PODS, jobs=1, speedup=4)
    assert of_type(Ask, timed) == [(2_500_000_000, EXPECTED[3][1])]


TASK = {"container.host": "/rack/host1", "container.start.ms": 3000, "container.end.ms": 4500}
JOB = {
    "job.id": "j",
    "job.start.ms": 1000,
    "job.queue.name": "Eng.ETL",
    "job.user": "ana",
    "job.tasks": [TASK],
}


def objects(*values):
    return "\n".join(json.dumps(value, indent=1) for value in values)


def test_sls(converted):
    reduce = {"count": 2, "container.duration.ms": "500", "container.priority": 10, "container.vcores": 2}
    rack = {"rack": "r", "nodes": [{"node": "a", "vcores": 4, "fpga": 1, "labels": "x, y(exclusive=false)"}]}
    _, timed = converted(objects(JOB | {"job.tasks": [TASK, reduce], "am.memory-mb": 64}), objects(rack))
    attributes = {"rack": "r", "label.x": "true", "label.y": "true"}
    assert timed[1:] == [
        (0, AddNode("a", {"vcore": 4000, "memory": 10240 * MIB, "fpga": 1}, attributes)),
        (SECOND, AddApp("j", "root.eng.etl", "ana")),
        (SECOND, Ask("j", "j-am", {"vcore": 1000, "memory": 64 * MIB}, 20, originator=True, duration=3.5)),
        (SECOND, Ask("j", "j-2", {"vcore": 2000, "memory": 1024 * MIB}, 10, duration=0.5)),
        (SECOND, Ask("j", "j-3", {"vcore": 2000, "memory": 1024 * MIB}, 10, duration=0.5)),
        (3 * SECOND, Ask("j", "j-1", {"vcore": 1000, "memory": 1024 * MIB}, duration=1.5)),
    ]


@pytest.mark.parametrize(("opening", "nodes"), [([], ["host1"]), ([{"num.nodes": 2}], ["node0", "node1"])])
def test_sls_without_a_topology_file(converted, opening, nodes):
    _, timed = converted(json.dumps([*opening, JOB | {"job.count": 2}]))
    assert [node.node for _, node in of_type(AddNode, timed)] == nodes
    assert [app.app for _, app in of_type(AddApp, timed)] == ["j_0", "j_1"]


BAD = [
    (PODS.replace("2000", "2.000"), "trace1:3: cpu_milli '2.000' is not clearly a whole number"),
    (PODS.replace("1234567", "1.23E+06"), "trace1:3: deletion_time '1.23E"),
    (PODS.replace("2000", "2,000"), "trace1:3: the row has 11 cells"),
    (PODS.replace(",", ";").replace("2000", "2,000"), "trace1:3: cpu_milli '2,000' is not clearly"),
    (PODS + "cut,1,1", "trace1:4: the row has 3 cells"),
    (PODS.replace(",40,", ",,"), "trace1:2: creation_time is empty"),
    (PODS.replace(",70,", ",30,"), "trace1:2: deletion_time 30 is before 40"),
    (PODS.replace("late", "early"), "trace1:3: the name 'early' was already used at .*trace1:2"),
    (PODS.replace("late", "la\x1bte"), "trace1:2: name .* control character"),
    (PODS.replace("BE", "B E"), "trace1:2: 'B E' cannot name a queue"),
    (PODS.replace("num_gpu", "cards"), "trace1:1: the column num_gpu is missing"),
    (PODS.replace("gpu_spec", "gpu_specs"), "gpu_spec is missing; rename 'gpu_specs'"),
    (HEADER, "no jobs or pods"),
    ("hello", "trace1:1: not a trace"),
    (objects(JOB)[:-3], "trace1:12: not valid JSON"),
    (objects(JOB, JOB | {"job.tasks": [{}]}), r"trace1:14: job.tasks\[0\]: needs container.duration.ms"),
    (objects(JOB | {"job.start.ms": -1}), "job.start.ms must be a whole number"),
    (objects(JOB | {"job.count": 10**9}), "limit of 2,000,000 pods"),
    (objects(JOB, JOB | {"job.id": "k", "job.queue.name": "eng"}), "both to root.eng and"),
    (objects({"workloads": []}), "not Rumen or SYNTH"),
    ('{"a":' * 5000, "nested deeper"),
    ('{"a":' * 101, "nested deeper"),
    ('{"a":' * 101 + "1" + "}" * 101, "nested deeper"),
]


@pytest.mark.parametrize(("text", "message"), BAD, ids=range(len(BAD)))
def test_a_bad_trace_names_the_row_and_writes_nothing(converted, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        converted(NODES, text)
    assert not (tmp_path / "out.jsonl").exists()


def test_a_trace_is_never_overwritten(tmp_path):
    (path := tmp_path / "jobs.json").write_text(objects(JOB))
    with pytest.raises(InputError, match="exists and is not a scenario"):
        convert([path], path)
    assert path.read_text() == objects(JOB)
