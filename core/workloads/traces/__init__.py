"""Workload traces of real clusters, turned into scenarios."""
