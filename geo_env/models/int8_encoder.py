"""A BERT cross-encoder in int8 on the CPU, with its hidden states. Running it loads no torch."""

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from geo_env.hashing import fingerprint
from geo_env.models.cache import default_cache_folder
from geo_env.models.checkpoint import loading, revision

log = logging.getLogger(__name__)

# Larger batches are slower on a CPU, as they are padded more.
_BATCH = 4
_MOST_TOKENS = 192


class Encoded(NamedTuple):
    """A query and a sentence, read together."""

    states: NDArray[np.float32]  # of the first token, and then of each token of the sentence
    starts: NDArray[np.int64]  # where each token begins in the sentence


class Int8CrossEncoder:
    def __init__(self, name: str) -> None:
        self.name, self.revision = name, revision(name)

    def encode(self, query: str, sentences: Sequence[str]) -> list[Encoded]:
        if not sentences:
            return []
        tokenizer, network = _load(self.name, self.revision)
        pairs = [tokenizer.encode(_printable(query), _printable(text)) for text in sentences]
        order, found = np.argsort([len(pair) for pair in pairs], kind="stable").tolist(), {}
        batches = [order[start : start + _BATCH] for start in range(0, len(order), _BATCH)]

        def read(batch: list[int]) -> None:
            ids, types = ([getattr(pairs[i], key) for i in batch] for key in ("ids", "type_ids"))
            output = network.forward_batch(ids, token_type_ids=types)
            for i, states in zip(batch, np.array(output.last_hidden_state), strict=True):
                own = [n for n, part in enumerate(pairs[i].sequence_ids) if part == 1]
                starts = np.array(pairs[i].offsets, int).reshape(-1, 2)[own, 0]
                found[i] = Encoded(states[[0, *own]], starts)

        with ThreadPoolExecutor(network.num_encoders) as threads:
            list(threads.map(read, batches[::-1]))
        return [found[i] for i in range(len(pairs))]


def _printable(text: str) -> str:
    """The tokenizer refuses a lone surrogate."""
    return text.encode(errors="replace").decode()


@cache
def _load(name: str, version: str) -> tuple[Any, Any]:
    import ctranslate2
    from tokenizers import Tokenizer

    folder = default_cache_folder() / "models" / f"encoder-{fingerprint(name, version)[:16]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with loading(name), FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            _convert(name, folder.with_suffix(".partial")).rename(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    tokenizer.encode_special_tokens = True  # a page's "[SEP]" is text
    cores = min(os.cpu_count() or 1, int(os.environ.get("OMP_NUM_THREADS") or 4))
    settings = {"compute_type": "int8", "inter_threads": cores, "intra_threads": 1}
    # Making one limits OpenMP in the calling thread, which would leave torch with a single core.
    with ThreadPoolExecutor(1) as aside:
        return tokenizer, aside.submit(ctranslate2.Encoder, str(folder), **settings).result()


def _convert(name: str, folder: Path) -> Path:
    from ctranslate2.converters import TransformersConverter
    from transformers import AutoTokenizer
    from transformers import logging as reports

    log.info("Converting %s to int8, once, into %s", name, folder.parent)
    verbosity = reports.get_verbosity()
    reports.set_verbosity_error()  # it would report the unused classifier like a failure
    try:
        TransformersConverter(name).convert(str(folder), None, "int8", force=True)
    finally:
        reports.set_verbosity(verbosity)
    AutoTokenizer.from_pretrained(name).backend_tokenizer.save(str(folder / "tokenizer.json"))
    return folder
