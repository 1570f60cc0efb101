"""Analysis of violations: grouping them into findings, shrinking them, and comparing states."""
