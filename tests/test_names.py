"""A name means one thing, so that a search for it finds one definition."""

import re
from collections import defaultdict

from support.paths import ROOT


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for path in (path for folder in ("core", "store", "cli") for path in (ROOT / folder).rglob("*.py")):
        for name in re.findall(r"^class (\w+)", path.read_text(encoding="utf-8"), re.MULTILINE):
            places[name].append(path.relative_to(ROOT).as_posix())

    assert "Timeline" in places
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
