from hindcast.core.config import parse_config
from hindcast.core.model.config import QueueSpec
from hindcast.core.replay.derivation.queue_files import as_placed, pruned, queue_file

AMBIGUOUS = """
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - &first {name: "010", maxapplications: 010, resources: {max: {vcore: 500m, memory: 10}}}
          - {<<: *first, name: no, properties: {a: "null", b: 1.10, c: ""}}
          - name: "null"
            queues:
"""


def queues_of(config):
    return parse_config(config)["default"].queues


def test_rewriting_a_configuration_keeps_what_each_value_means():
    assert list(queues_of(AMBIGUOUS)) == ["root", "root.010", "root.no", "root.null"]
    assert queues_of(as_placed(AMBIGUOUS)) == queues_of(AMBIGUOUS)


def test_pruning_keeps_only_what_is_needed():
    accepted = []

    def accept(config):
        if needed := "root.no" in queues_of(config):
            accepted.append(config)
        return needed

    pruned(AMBIGUOUS, accept)

    assert list(queues_of(accepted[-1])) == ["root", "root.no"]
    assert queues_of(accepted[-1])["root.no"].max_resources is None


def test_a_configuration_made_from_queues_has_their_quotas():
    most, least = {"vcore": 1500, "memory": 2**30}, {"vcore": 1000}
    seen = QueueSpec(max_resources=most, guaranteed=least, max_applications=2)

    made = queues_of(queue_file({"root.a.b": seen}))["root.a.b"]

    assert (made.max_resources, made.guaranteed, made.max_applications) == (most, least, 2)
