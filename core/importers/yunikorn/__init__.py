"""YuniKorn's console log, event records and state dumps."""
