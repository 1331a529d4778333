"""The base of every group of settings: frozen, strict about names, and clear about mistakes."""

import difflib
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from geo_env.errors import ConfigError


class Settings(BaseModel):
    """The base of every group of settings, which is frozen and refuses unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_settings(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and cls.model_config.get("extra") == "forbid":
            for key in values:
                if key not in cls.model_fields:
                    close = difflib.get_close_matches(str(key), cls.model_fields, n=1)
                    known = ", ".join(cls.model_fields)
                    hint = f"choose from {known}" if known else "there are no settings"
                    hint = f"did you mean {close[0]!r}?" if close else hint
                    raise ValueError(f"unknown setting {key!r}; {hint}")
        return values

    @classmethod
    def parse(cls, values: Any, subject: str) -> Self:
        """Validate `values`, raising a ConfigError that lists every mistake in `subject`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # The cause would print the raw input, which may hold a misplaced secret.
            raise ConfigError(f"Wrong {subject}:\n{describe(error)}") from None


def describe(error: ValidationError) -> str:
    lines = []
    for problem in error.errors():
        place = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] != "value_error" and isinstance(problem["input"], int | float | str):
            message += f" (got {problem['input']!r:.60})"
        lines.append(f"  {place}: {message}" if place else f"  {message}")
    return "\n".join(lines)
