"""The second stage. It groups scored threads into claims, and raises alerts.

Start at `alerter`. The page reads its state through `queries`, and the sinks through
`delivery_queue`.
"""
