"""From an imported log to requests that our scheduler can run. Start at `derive`."""
