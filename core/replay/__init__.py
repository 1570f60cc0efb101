"""Running the scheduler again on a log's requests."""
