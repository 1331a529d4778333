"""What the numbers of an observation and of an action mean."""

from dataclasses import dataclass, fields, replace

from geo_env.errors import ConfigError

# Raise it with any change to TaskFeatures or to the order of an observation.
FEATURES_VERSION = 1

_REMEDIES = {
    "pool": "Use the environment, the strategies and pool_size that it was made with",
    "encoder": "Pass the encoder that it was made with",
    "features": "Make it again with this release",
    "observe_document": "Set observe_document as it was",
    "fact_slots": "Set fact_slots as it was",
}


@dataclass(frozen=True)
class Layout:
    """Says what an environment's observations and actions mean.

    Policies, critics and recordings store their layout, and refuse an environment that has another.
    """

    pool: str
    """The fingerprint of the pool of strategies."""
    encoder: str
    features: int = FEATURES_VERSION
    observe_document: bool = False
    fact_slots: int = 0
    """The number of actions that add a fact, or 0 where the actions are strategies."""

    def require(self, found: "Layout", subject: str) -> None:
        """Raise `ConfigError` unless `found` equals this layout, which belongs to `subject`."""
        if found == self:
            return
        name = next(f.name for f in fields(self) if getattr(self, f.name) != getattr(found, f.name))
        raise ConfigError(
            f"{subject} was made with the {name} {getattr(self, name)!r}, and meets "
            f"{getattr(found, name)!r} here. {_REMEDIES[name]}."
        )

    def require_features(self, found: "Layout", subject: str) -> None:
        """Raise `ConfigError` unless `found` has the same encoder and features."""
        self.require(replace(self, encoder=found.encoder, features=found.features), subject)
