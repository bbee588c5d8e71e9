"""Groups the threads that repeat a claim, so that they and their verdicts inform each other."""
