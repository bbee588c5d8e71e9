"""Reproduces the paper's studies. python -m benchmarks.paper PATH"""
