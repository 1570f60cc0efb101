"""Deciding again from a log's requests."""
