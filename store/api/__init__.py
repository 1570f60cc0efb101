"""One function a command. Together they are the Python API."""
