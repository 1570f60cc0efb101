"""The objects of YuniKorn's REST API, built from a state.

Every total is the recorded book and never the recount, so a leak looks as it did in production.
"""
