"""A post from a live feed, before it is known whether anyone watches its thread."""

import re
from dataclasses import dataclass

import py3langid

from stream.messages import MAX_TEXT_LENGTH, Post
from ttt_core.config import primary_language


@dataclass(slots=True)
class IncomingPost:
    """A post that may still lack its language and the text that it quotes.

    Both take time to find, so the selector adds them only when it needs them.
    """

    post: Post
    languages: tuple[str, ...] = ()  # As the author's client declared them.
    quotes: str | None = None  # The id of a quoted post, until its text has been added.

    def with_quoted_text(self, text: str) -> "IncomingPost":
        joined = f"{self.post.text}\n{text}".strip()[:MAX_TEXT_LENGTH]
        return IncomingPost(self.post.model_copy(update={"text": joined}), self.languages)

    def with_language(self) -> Post:
        if not self.post.is_source:
            return self.post
        return self.post.model_copy(update={"language": self._language()})

    def _language(self) -> str | None:
        """Clients often tag English as their user's own language, so the text is checked too."""
        declared = [primary_language(tag) for tag in self.languages if 0 < len(tag) < 36]
        if "en" in declared:
            return "en"
        words = re.sub(r"\S*[./@#]\w\S*", "", self.post.text)
        seen = str(py3langid.classify(words)[0]) if len(words.strip()) >= 12 else None
        return seen if seen in ("en", *declared) or not declared else declared[0]
