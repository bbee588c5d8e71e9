"""Splits text into words that compare without regard to case or accents."""

import re
import unicodedata

# Only the marks that writers often leave out are ignored. In Devanagari or kana, by contrast, a
# mark makes a different word.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b\u2060]")
_STRUCK_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_INDIC_AND_KANA_MARKS = "\u0900-\u0963\u0966-\u0dff\u3099\u309a"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # In these scripts each character is a word.
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_INDIC_AND_KANA_MARKS}])+")
_HASHTAG = re.compile(rf"#[\w{_INDIC_AND_KANA_MARKS}{_UNSPACED}]+")


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_STRUCK_LETTERS)


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def hashtags_of(text: str) -> list[str]:
    return _HASHTAG.findall(fold(text)) if "#" in text else []
