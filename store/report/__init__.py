"""A log for a person to look at: the one-file report, and the look and charts that the web page shares."""
