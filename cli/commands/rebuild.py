from hindcast.cli.options import JsonOption, LogArgument
from hindcast.cli.output import print_json, say
from hindcast.cli.progress import progress_bar
from hindcast.core.text.wording import plural


def command(log: LogArgument, as_json: JsonOption = False) -> None:
    """Repair a log's SQL views, by computing them again from its events.

    The events themselves are never changed.

    \b
    Example:
      hindcast rebuild incident.db
    """
    from hindcast.store.api.rebuild import rebuild

    with progress_bar() as progress:
        result = rebuild(log, progress=progress)
    if as_json:
        print_json(result)
    else:
        say(f"Rebuilt from {plural(result.events, 'event')}, with {plural(result.violations, 'violation')}.")
