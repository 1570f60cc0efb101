"""A scenario as the body of a Go test for YuniKorn's core. `store.gotest` wraps it in the harness.

`refusals` says what such a test cannot express, `pacing` maps the scenario's virtual clock to real
time, and `statements` writes the Go.
"""
