"""Following a running YuniKorn over its REST API."""
