"""How a long call runs: where its tasks go, and how it reports progress."""
