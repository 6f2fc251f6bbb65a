"""The words that people and their tools use for a verdict."""

import re
import unicodedata
from collections.abc import Iterable

ACCEPT, REJECT, MISSING = 1, 0, -1

_ACCEPTS = (
    "1, true, yes, y, t, accept, accepted, approve, approved, pass, passed, passing, good, ok, correct, c, right, "
    "success, successful, succeeded, solved, resolved, valid, lgtm, green, ✓, ✔, ✅"
)
_REJECTS = (
    "0, false, no, n, f, reject, rejected, changes requested, request changes, fail, failed, failing, failure, bad, "
    "incorrect, i, wrong, unsolved, unresolved, invalid, defective, red, ✗, ✘, ❌"
)
_ABSENT = (
    ", -, \N{EN DASH}, \N{EM DASH}, ?, na, n/a, #n/a, <na>, nan, null, none, \\n, error, timeout, timed out, skip, "
    "skipped, cancelled, canceled, neutral, pending, abstain, unknown, unsure, commented, dismissed"
)

WORDS = {
    word: meaning
    for meaning, words in ((ACCEPT, _ACCEPTS), (REJECT, _REJECTS), (MISSING, _ABSENT))
    for word in words.split(", ")
}
"""By the spelling that `plain` gives."""

_WHOLE_NUMBER = re.compile(r"\+?(\d+)(?:[.,]0+)?(?:e\+0+)?")


def plain(text: str) -> str:
    """`CHANGES_REQUESTED` is `changes requested`, `Pass.` and `**PASS**` are `pass`, and `1.00` is `1`."""
    word = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())
    word = word.strip("*`").removesuffix(".").strip("*`") or word.removesuffix(".")
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(word)) else word


def vocabulary(accept_words: Iterable[str], reject_words: Iterable[str]) -> dict[str, int]:
    """The usual words, with a user's own laid over them."""
    return WORDS | dict.fromkeys(map(plain, accept_words), ACCEPT) | dict.fromkeys(map(plain, reject_words), REJECT)
