"""Scenario files: requests on a virtual clock, as JSON Lines or YAML."""
