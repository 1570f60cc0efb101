import base64
import gzip
import json
from textwrap import indent

import pytest

from hindcast.core.config import check_config


def config(name):
    return f"partitions:\n- queues:\n  - name: {name}\n"


def config_map(name, text, key="queues.yaml"):
    return f"kind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  {key}: |\n{indent(text, '    ')}"


def compressed(content):
    return f"binaryData:\n  queues.yaml.gz: {base64.b64encode(content).decode()}\n"


WANTED, OTHER = config("wanted"), config("other")
OPERATORS, HELMS = config_map("yunikorn-configs", WANTED), config_map("yunikorn-defaults", OTHER)
VALUES = f"yunikornDefaults:\n  queues.yaml: |\n{indent(WANTED, '    ')}"
ARGO = "kind: Application\nspec:\n  source:\n    helm:\n      values: |\n"
FORMS = {
    "ConfigMap": OPERATORS,
    "another name": config_map("mine", WANTED),
    "the operator's wins": f"{OPERATORS}---\n{HELMS}---\nkind: Service\n",
    "defaults remain": config_map("yunikorn-defaults", WANTED)
    + "---\n"
    + config_map("yunikorn-configs", "x", "y"),
    "unrelated ConfigMap": f"{OPERATORS}---\n{config_map('mine', OTHER)}",
    "kubectl list": "kind: List\nitems:\n" + "".join(f"-\n{indent(m, '  ')}" for m in (OPERATORS, HELMS)),
    "policy group": config_map("yunikorn-configs", WANTED, "mine.yaml") + "  service.policyGroup: mine\n",
    "compressed wins": config_map("yunikorn-configs", OTHER)
    + compressed(gzip.compress(WANTED.encode(), mtime=0)),
    "Helm": f"image: x\nyunikornDefaults:\n  queues.yaml: |\n{indent(WANTED, '    ')}",
    "umbrella chart": f"spark: {{image: x}}\nyunikorn:\n{indent(VALUES, '  ')}",
    "older umbrella chart": f"yunikorn:\n  configuration: |\n{indent(WANTED, '    ')}",
    "Flux": f"kind: HelmRelease\nspec:\n  values:\n{indent(VALUES, '    ')}",
    "Argo CD": ARGO + indent(VALUES, " " * 8),
    "helmfile": f"releases:\n- values:\n  -\n{indent(VALUES, '    ')}",
    "older Helm": f"configuration: |\n{indent(WANTED, '  ')}",
    "fragment": f"queues.yaml: |\n{indent(WANTED, '  ')}",
    "JSON": json.dumps({"kind": "ConfigMap", "data": {"queues.yaml": WANTED}}),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_text_is_found(form):
    checked = check_config(FORMS[form])
    assert checked.text == WANTED
    assert list(checked.config["default"].queues) == ["root", "root.wanted"]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (config_map("yunikorn-configs", "\n" + config("a.b")), 8, "'a.b'"),
        (config_map("yunikorn-configs", "partitions:\n- a: b: c\n"), 6, "not valid YAML"),
        (f"\nqueues.yaml: {json.dumps(config('a.b'))}", 2, "line 3 of the embedded text"),
        (config_map("yunikorn-configs", WANTED, "queues.yml"), 1, "nor an entry 'queues.yaml'"),
        ("data:\n  queues.yaml:\n    partitions: []", 2, "put | after"),
        (ARGO + indent(VALUES.replace("wanted", "a.b"), " " * 8), 10, "'a.b'"),
        (f"a:\n{indent(VALUES, ' ')}b:\n{indent(VALUES.replace('wanted', 'x'), ' ')}", 1, "lines 3, 9"),
        ("<configuration><property><name>yarn.scheduler.capacity.root.queues</name>", 1, "YARN"),
        ('<?xml version="1.0"?>\n<allocations>\n</allocations>', 1, "YARN"),
        (compressed(b"plain"), 2, "base64 of gzipped"),
        (compressed(gzip.compress(WANTED.encode())[:-9]), 2, "ends early"),
        (compressed(gzip.compress(b" " * 5_000_000)), 2, "larger than 4 MiB"),
    ],
    ids=range(12),
)
def test_errors_have_the_lines_of_the_users_file(text, line, cause):
    (error,) = check_config(text).errors
    assert error.line == line
    assert cause in error.message
