"""The libraries that only some features need."""

from importlib.util import find_spec

from geo_env.errors import ConfigError


def require_extra(extra: str, module: str, feature: str) -> None:
    """Say how to install `module`, unless it is there."""
    if not find_spec(module):
        raise ConfigError(
            f"{feature} needs {module}. Install geo-gym with its extra, as in "
            f"pip install '.[{extra}]'."
        )
