"""What stayed the same between two versions, in linear time, and their unified diff."""

import io
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

_STRETCH = 300
_NO_LAST_NEWLINE = b"\n\\ No newline at end of file\n"


class LocalMatcher(SequenceMatcher[str | bytes]):
    """`SequenceMatcher` is quadratic in the number of edits, so it is given short stretches."""

    def __init__(self, old: Sequence[str | bytes], new: Sequence[str | bytes]) -> None:
        super().__init__(None, old, new)
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks, at, to = [], 0, 0
        for old_end, new_end in self._cuts():
            stretch = SequenceMatcher(None, self._old[at:old_end], self._new[to:new_end])
            blocks += [Match(at + a, to + b, n) for a, b, n in stretch.get_matching_blocks() if n]
            at, to = old_end, new_end
        joined: list[Match] = []
        for a, b, size in blocks:
            if joined and a - joined[-1].a == b - joined[-1].b == joined[-1].size:
                a, b, size = joined[-1].a, joined[-1].b, joined.pop().size + size
            joined.append(Match(a, b, size))
        return [*joined, Match(at, to, 0)]

    def _cuts(self) -> Iterator[tuple[int, int]]:
        """At items that each version has once."""
        in_old, in_new = Counter(self._old), Counter(self._new)
        places, at, to = {item: index for index, item in enumerate(self._new)}, 0, 0
        for index, item in enumerate(self._old):
            if index >= at + _STRETCH and in_old[item] == in_new[item] == 1 and places[item] > to:
                yield (at := index), (to := places[item])
        yield len(self._old), len(self._new)


def unified_diff(name: str, before: bytes, after: bytes) -> bytes:
    old, new = (io.BytesIO(raw).readlines() for raw in (before, after))
    lines = []
    for hunk in LocalMatcher(old, new).get_grouped_opcodes():
        (_, at, _, to, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        lines.append(b"@@ -%d,%d +%d,%d @@\n" % (at + 1, old_end - at, to + 1, new_end - to))
        for change, a, a_end, b, b_end in hunk:
            lines += [(b" " if change == "equal" else b"-") + line for line in old[a:a_end]]
            lines += [b"+" + line for line in new[b:b_end] if change != "equal"]
    # The tab tells `patch` where a name with spaces ends.
    file = os.fsencode(name) + b"\t" * (" " in name)
    header = b"--- %b\n+++ %b\n" % (file, file) if lines else b""
    return header + b"".join(line + _NO_LAST_NEWLINE * (line[-1:] != b"\n") for line in lines)
