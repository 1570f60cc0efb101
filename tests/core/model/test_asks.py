from msgspec.structs import replace

from hindcast.core.model.asks import as_recorded, as_requested
from hindcast.core.model.events.decisions import AskAdded
from hindcast.core.model.events.requests import Ask
from hindcast.core.model.tags import NAMESPACE, POD_CREATED, POD_NAME, REQUIRED_NODE

ASK = Ask("app", "key", {"vcore": 1})


def test_every_field_that_both_shapes_have_is_carried_both_ways():
    shared = set(Ask.__struct_fields__) & set(AskAdded.__struct_fields__)
    marked = {name: f"the {name}" for name in shared}
    recorded = as_recorded(Ask(**marked))
    assert {name: getattr(recorded, name) for name in shared} == marked
    assert as_requested(recorded) == Ask(**marked)


def test_tags_and_times_become_fields_and_come_back():
    ask = replace(ASK, tags={POD_CREATED: "12", NAMESPACE: "etl", POD_NAME: "load"}, duration=1.5)
    recorded = as_recorded(ask)
    assert (recorded.created_ns, recorded.duration_ns) == (12 * 10**9, 15 * 10**8)
    assert (recorded.namespace, recorded.pod) == ("etl", "load")
    assert as_requested(recorded) == ask


def test_a_required_node_may_come_as_a_tag():
    assert as_recorded(replace(ASK, tags={REQUIRED_NODE: "n1"})).required_node == "n1"
