"""Random workloads, each fixed by a seed."""
