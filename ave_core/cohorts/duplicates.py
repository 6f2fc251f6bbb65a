"""Finds candidates that repeat known work."""

import math
from fractions import Fraction

from ave_core.cohorts.labels import words
from ave_core.cohorts.profiles import Profile, Profiler
from ave_core.events.cohorts.peers import Known


class KnownWork:
    """Known cells, and known texts as sets of words, indexed by word."""

    def __init__(self, known: Known, profiler: Profiler, threshold: float) -> None:
        self._threshold = Fraction(str(threshold))
        self._cells = {profiler.cell(vars(cell)) for cell in known.cells}
        self._texts = [frozenset(words(text)) for text in known.texts]
        self._holders: dict[str, list[int]] = {}
        for number, text in enumerate(self._texts):
            for word in text:
                self._holders.setdefault(word, []).append(number)

    def objection(self, profile: Profile) -> str | None:
        if profile.cell in self._cells:
            return "near-duplicate: its cell is known"
        if self._holders and self._repeats(frozenset(profile.idea)):
            return "near-duplicate: its text is known"
        return None

    def _repeats(self, own: frozenset[str]) -> bool:
        """Whether Jaccard similarity with a known text reaches the threshold."""
        above, below = self._threshold.as_integer_ratio()
        if not above:
            return True
        # A text that is close enough lacks at most `spare` of these words, so it holds one of any `spare + 1`.
        spare = len(own) - math.ceil(self._threshold * len(own))
        rarest = sorted((self._holders.get(word, []) for word in own), key=len)[: spare + 1]
        for number in {number for holders in rarest for number in holders}:
            shared = len(own & self._texts[number])
            if shared * below >= above * (len(own) + len(self._texts[number]) - shared):
                return True
        return False
