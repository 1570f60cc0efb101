"""Other schedulers' output on its way into a log: saved files, and live connections."""
