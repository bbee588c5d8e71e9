"""The second stage. It groups scored threads into claims, and raises alerts.

Start at `alerter`. The page and the sinks read its state through `queries`, and the sinks take
their alerts from `delivery_queue`.
"""
