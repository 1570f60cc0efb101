from hindcast.cli.options import JsonOption
from hindcast.cli.output import print_columns, print_json, say
from hindcast.cli.progress import progress_bar
from hindcast.core.text.shell import command_line


def command(as_json: JsonOption = False) -> None:
    """Find a leak in a packaged recording of the real YuniKorn.

    Imports it into a temporary folder, bisects it and queries it, showing each command.

    \b
    Example:
      hindcast demo
    """
    from hindcast.cli.commands.import_ import show_import
    from hindcast.cli.display.findings import show_blame
    from hindcast.store.api.demo import demo
    from hindcast.store.log.reader import open_log

    with progress_bar() as progress:
        result = demo(progress=progress)
    if as_json:
        print_json(result)
        return
    importing, bisecting, querying = result.commands
    for line in result.about.splitlines():
        say(line)
    _prompt(importing)
    show_import(result.imported, result.log)
    _prompt(bisecting)
    with open_log(result.log) as log:
        show_blame(result.bisected, log)
    _prompt(querying)
    print_columns(result.leaks.columns, result.leaks.rows)
    say()
    say(f"The log is still in {result.log}, for you to try the commands under 'Look further'.")
    say("To look around it in a web browser:")
    say(f"  {command_line('browse', result.log)}", bold=True)


def _prompt(line: str) -> None:
    say()
    say(f"$ {line}", bold=True, color="cyan")
