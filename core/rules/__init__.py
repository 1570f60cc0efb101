"""What decides whether an ask may run, as pure functions. The scheduler and `explain` share them."""
