"""Our speed beside its rivals', on the same posts. python -m benchmarks.speed PATH"""
