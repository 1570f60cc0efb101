from hindcast.cli.options import AtOption, JsonOption, LogArgument
from hindcast.cli.output import print_json_list


def command(log: LogArgument, at: AtOption = None, as_json: JsonOption = False) -> None:
    """List every pod that waits, grouped by the reason.

    \b
    Example:
      hindcast waiting incident.db --at 2026-03-01T09:30:00Z
    """
    from hindcast.cli.display.waiting import show_waiting
    from hindcast.store.api.waiting import waiting_at
    from hindcast.store.log.location import display

    result = waiting_at(log, at)
    if as_json:
        print_json_list(result.pods)
    else:
        show_waiting(result, display(log), at)
