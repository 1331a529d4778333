"""One error type for each boundary. Every message names the cause and the remedy."""


class GEOError(Exception):
    """The base of every error that a user can cause or meet."""


class ConfigError(GEOError, ValueError):
    """A setting or an argument is wrong."""


class RenderModeError(ConfigError, TypeError):
    """Stable-Baselines3 asks for "rgb_array" first, and does without only after a TypeError."""


class TaskError(GEOError, ValueError):
    """A task file, or one of its rows, cannot be used."""


class ModelError(GEOError):
    """A model could not be loaded, or did not give a usable reply."""


class FilteredError(ModelError):
    """A provider's content filter refused a prompt, so there is no share to give."""


class StorageError(GEOError):
    """A stored run, archive, critic or cache cannot be read or written."""


class BudgetExceededError(GEOError):
    """The work asked for would overrun the budget, so it was not started."""


class SpendingLimitError(BudgetExceededError):
    """The next model call could overrun a limit on paid calls or tokens, so it was not made."""
