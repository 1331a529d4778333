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
    """Policies, critics and recordings store theirs, and refuse to meet another."""

    pool: str  # its fingerprint
    encoder: str
    features: int = FEATURES_VERSION
    observe_document: bool = False
    # Where actions are edits, the first so many add a fact. 0 where they are strategies.
    fact_slots: int = 0

    def require(self, found: "Layout", subject: str) -> None:
        """Raise unless `found` is this layout, which is that of `subject`."""
        if found == self:
            return
        name = next(f.name for f in fields(self) if getattr(self, f.name) != getattr(found, f.name))
        raise ConfigError(
            f"{subject} was made with the {name} {getattr(self, name)!r}, and meets "
            f"{getattr(found, name)!r} here. {_REMEDIES[name]}."
        )

    def require_features(self, found: "Layout", subject: str) -> None:
        """For what reads only a task's features, and so serves any pool."""
        self.require(replace(self, encoder=found.encoder, features=found.features), subject)
