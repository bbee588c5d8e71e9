"""Groups the threads that repeat a claim, so that their scores and verdicts inform each other."""
