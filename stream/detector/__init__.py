"""The first stage. It grows each thread's reply tree from posts, and scores it.

Start at `detector`. Other stages read the trees through `queries`.
"""
