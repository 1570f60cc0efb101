"""Recording a running YuniKorn and its cluster."""
