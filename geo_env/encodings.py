"""The encoding of a text file that a user saved."""

import logging
import math

from geo_env.errors import GEOError

log = logging.getLogger(__name__)

# In order of trust. Among more code pages than one, short Western texts are often guessed wrong.
_WINDOWS = "cp1252"
_ENCODINGS = ["utf_8", "utf_16", _WINDOWS]
_MOST_CHAOS = 0.3  # Another script, read as Windows-1252, is above this.
_REMEDY = 'Save it as UTF-8, which a spreadsheet calls "CSV UTF-8".'


def find_encoding(raw: bytes, name: object, error: type[GEOError]) -> str:
    """Return the codec that reads `raw` without its byte order mark, or raise `error`.

    Valid UTF-8 is always UTF-8. Windows-1252 can only be a guess, so it comes with a warning.
    """
    from charset_normalizer import from_bytes

    # Without a threshold, no valid reading is dropped because its text looks odd.
    readings = from_bytes(
        raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    best = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if best is None or (best.encoding == _WINDOWS and best.chaos > _MOST_CHAOS):
        raise error(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. {_REMEDY}")
    if best.encoding == _WINDOWS:
        log.warning("%s is read as Windows-1252. Are its letters wrong? %s", name, _REMEDY)
    return {"utf_8": "utf-8-sig", "utf_16": "utf-16"}.get(best.encoding, best.encoding)
