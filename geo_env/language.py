"""Which language a text is in, where that is plain."""

from functools import cache, lru_cache
from typing import Any

from geo_env.terms import english_share

_FEWEST_CHARACTERS, _READ_CHARACTERS = 12, 2000
# English prose has about 40% of function words. This spares most texts the model's loading.
_PLAINLY_ENGLISH = 0.25
# The model cannot tell these from written Chinese.
_ALIKE = {"wuu": "zh", "yue": "zh"}


@lru_cache(maxsize=64)
def language(text: str) -> str | None:
    """A code such as "en" or "de", or None if the text is too short or too mixed."""
    if len(text := text.strip()[:_READ_CHARACTERS]) < _FEWEST_CHARACTERS:
        return None
    if english_share(text) >= _PLAINLY_ENGLISH:
        return "en"
    code, chance = _identifier().classify(text.encode(errors="replace"))
    return _ALIKE.get(code, str(code)) if chance >= 0.5 else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
