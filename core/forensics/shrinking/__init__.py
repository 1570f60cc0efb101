"""Shrinking a finding to the smallest input that still shows it.

`slicing` selects the part of the log that concerns the finding. From that, `reproduction` looks for a
short scenario that our scheduler can run, and `excerpt` for a short list of the recorded events.
"""
