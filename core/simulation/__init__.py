"""Random workloads, and trials of the scheduler on them."""
