"""One re-run: a variant of the workload, with one way of breaking ties."""

from msgspec import Struct

from hindcast.core.history import History
from hindcast.core.whatif.load import with_other_load
from hindcast.core.whatif.measures import Fidelity, Run, fidelity, measure
from hindcast.core.whatif.nodes import with_other_nodes, with_other_ties
from hindcast.core.whatif.player import Player
from hindcast.core.whatif.variants import Variant
from hindcast.core.whatif.workload import Workload


class Experiment(Struct, frozen=True):
    workload: Workload
    variant: Variant
    repeat: int  # 0 breaks ties as the scheduler does in any other run


def rerun(experiment: Experiment, history: History | None = None) -> tuple[Run, Fidelity]:
    variant, repeat = experiment.variant, experiment.repeat
    workload = with_other_load(experiment.workload, variant.load, repeat)
    workload = with_other_ties(with_other_nodes(workload, variant, repeat), repeat)
    player = Player(workload, history or History())
    player.play(variant.config)
    run = measure(
        variant.name, workload, player.lifetimes, player.submissions, player.start_idx, player.end_ns
    )
    return run, fidelity(workload, player.lifetimes.all)
