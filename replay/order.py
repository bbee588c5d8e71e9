"""The order in which posts with one timestamp are played."""

from collections import defaultdict

from stream.messages import Post


def parents_first(posts: list[Post]) -> list[Post]:
    """One thread's posts by depth, then by id. Those in a parent cycle come last."""
    present = {post.id for post in posts}
    children: defaultdict[str | None, list[str]] = defaultdict(list)
    for post in posts:
        parent = next((id for id in (post.parent_id, post.thread_id) if id in present), None)
        children[None if post.is_source else parent].append(post.id)
    depths: dict[str, int] = {}
    level, depth = children.pop(None, []), 0
    while level:
        for id in level:
            depths.setdefault(id, depth)
        level, depth = [child for id in level for child in children.pop(id, [])], depth + 1
    return sorted(posts, key=lambda post: (depths.get(post.id, len(posts)), len(post.id), post.id))
