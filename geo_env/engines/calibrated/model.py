"""The calibrated engine's weights, and how they turn rows of numbers into shares."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import numpy as np

from geo_env.engines.calibrated.reading import Array, Weights
from geo_env.storage import read_arrays, write_arrays

MODEL_FILE = "calibrated.npz"
SHIPPED = Path(__file__).parent
_FORMAT = ("geo-calibrated-engine", 1)
_MOST_LOG_MASS = 6.0


def term_masses(weights: Weights, features: Any, library: Any = np) -> Any:
    """What each row earns its source. `library` is NumPy, or torch while fitting."""
    hidden = library.tanh(features @ weights["head.hidden"] + weights["head.hidden_bias"])
    logs = hidden @ weights["head.out"] + features @ weights["head.direct"]
    return library.exp(logs.clip(None, _MOST_LOG_MASS))


def strengths(weights: Weights, masses: Any, library: Any = np) -> Any:
    """From the sources' sums to numbers that are proportional to their shares."""
    power, floor = weights["head.shape"]
    return (masses + library.exp(floor)) ** power


@dataclass(frozen=True)
class CalibratedModel:
    """The weights of a calibrated engine.

    A probe reads each sentence's hidden states in an encoder, and a head compares the sources.
    """

    encoder: str
    weights: dict[str, Array]
    fitted_to: str

    def digest(self, part: str = "") -> str:
        """Return a short hash of the weights whose names begin with `part`."""
        chosen = sorted(name for name in self.weights if name.startswith(part))
        return sha256(b"".join(self.weights[name].tobytes() for name in chosen)).hexdigest()[:16]

    def save(self, folder: Path) -> None:
        """Write the weights to a folder."""
        header = {"encoder": self.encoder, "fitted_to": self.fitted_to, "names": [*self.weights]}
        write_arrays(folder / MODEL_FILE, *_FORMAT, header, self.weights)

    @classmethod
    def load(cls, folder: Path = SHIPPED) -> Self:
        """Read the weights from a folder, or by default those that ship with the package."""
        with read_arrays(folder / MODEL_FILE, *_FORMAT) as saved:
            return cls(saved["encoder"], {n: saved[n] for n in saved["names"]}, saved["fitted_to"])
