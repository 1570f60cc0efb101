"""YuniKorn's own formats: the JSON that it writes, and the shapes of its REST API."""
