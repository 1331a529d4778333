"""The lines of a file, whose ends may be of any kind, or of several."""

import re
from bisect import bisect_right


class Lines:
    def __init__(self, source: str) -> None:
        self._source = source
        self._ends = [match[0] for match in re.finditer(r"\r\n?|\n", source)]
        self.starts = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", source))]

    def number(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def end(self, offset: int) -> str:
        """The characters that end this line, or the line before if it is the last."""
        return self._ends[min(self.number(offset), len(self._ends) - 1)] if self._ends else "\n"

    def indent(self, offset: int) -> str:
        found = re.compile(r"[ \t]+").match(self._source, self.starts[self.number(offset)])
        return found[0] if found else ""
