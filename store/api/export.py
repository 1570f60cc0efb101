"""Turn a scenario into a Go test for YuniKorn's core."""

from hindcast.core.errors import InputError
from hindcast.core.gotest.refusals import Inexpressible
from hindcast.store.files.inputs import read_scenario
from hindcast.store.files.outputs import require_writable
from hindcast.store.files.reading import FilePath, display_name
from hindcast.store.gotest import GoTest, write_go_test


def export(scenario: FilePath, go_test: FilePath) -> GoTest:
    """The test sends the requests to the real core, and fails if its totals differ from a recount."""
    require_writable(go_test, "generated test")
    requests = list(read_scenario(scenario))
    try:
        return write_go_test(go_test, requests)
    except Inexpressible as error:
        raise InputError(f"{display_name(scenario)}: {error}") from None
