"""One module a command, named after it. A trailing underscore is dropped: `import_` is `import`.

A module defines `command`: a function, or a `typer.Typer` for a group of subcommands. `--help` loads
every module here, so each imports its job inside the function.
"""

# As `--help` lists them.
GROUPS = {
    "Make a log": ("demo", "import", "capture"),
    "Investigate": (
        "browse",
        "bisect",
        "replay",
        "waiting",
        "explain",
        "events",
        "diff",
        "sql",
        "diagnose",
        "shrink",
        "export",
        "report",
    ),
    "Experiment": ("run", "faults", "compare", "whatif", "usage", "config", "convert", "simulate", "serve"),
    "Look after a log": ("verify", "copy", "prune", "rebuild", "upgrade"),
}
