"""A recorded workload under other queue configurations, on other nodes or at another load. See docs/planning.md."""
