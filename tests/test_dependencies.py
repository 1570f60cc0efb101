"""A package that only happens to be installed here would be missing for a new user."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from support.paths import ROOT

COMES_WITH = {"distributed": "dask"}  # through an extra of that requirement


def canonical(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_every_package_that_the_product_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    optional = [package for extra, packages in extras.items() if extra != "dev" for package in packages]
    declared = set(map(canonical, [*project["dependencies"], *optional]))
    sources = [
        path for part in ("cli", "core", "migrations", "store") for path in (ROOT / part).rglob("*.py")
    ]
    imported = {COMES_WITH.get(name, name) for path in sources for name in imported_packages(path)}
    providers = packages_distributions()
    assert [
        name
        for name in sorted(imported - sys.stdlib_module_names - {"hindcast"})
        if declared.isdisjoint(map(canonical, providers.get(name, [name])))
    ] == []
