from hindcast.cli.options import JsonOption, LogArgument
from hindcast.cli.output import print_json, say
from hindcast.cli.progress import progress_bar


def command(log: LogArgument, as_json: JsonOption = False) -> None:
    """Migrate a log that an older Hindcast wrote.

    \b
    Example:
      hindcast upgrade last-year.db
    """
    from hindcast.store.api.upgrade import upgrade

    with progress_bar() as progress:
        result = upgrade(log, progress=progress)
    if as_json:
        print_json(result)
        return
    if result.from_revision == result.to_revision:
        say(f"The schema is already at revision {result.to_revision}.")
    else:
        say(f"Migrated the schema from revision {result.from_revision} to {result.to_revision}.")
    if result.rebuilt:
        say("Rebuilt the SQL tables and snapshots.")
