"""How providers say no, and what to do about each reply."""

import re
from collections.abc import Container
from dataclasses import dataclass
from enum import Enum


class Action(Enum):
    """What follows a reply that holds no answer."""

    RETRY = "wait and ask again"
    STOP = "raise an error"
    FILTERED = "flag the samples as filtered"
    # These change the request, and every later one to the same model.
    JOIN_SYSTEM = "the system text joins the user's turn"
    ONE_SAMPLE = "samples are asked for one by one"
    DROP_TOP_P = "top_p is left out"


@dataclass(frozen=True)
class Quirk:
    """A kind of reply, known by its status and by a pattern in its lower-cased text."""

    statuses: Container[int]
    pattern: str
    action: Action
    remedy: str = ""  # may name {key} or {models}, the connection's own advice


UNCODED = 0  # the status of an error inside a 200 that gives no number of its own
_ASKS_TO_WAIT = "\nretry-after"  # follows the text of a reply that has such a header
_ANY = range(1000)
_REFUSED = (UNCODED, *range(400, 500))
_FILTER = (
    r"content_filter\b|content_policy_violation|content filtering policy|prohibited_content"
    r"|(input|prompt) was flagged|flagged_input|^(refusal|safety|recitation)$"
)
_NO_SYSTEM_ROLE = (
    r"system role (is )?not supported|does not support 'system'|roles must alternate"
    r"|developer instruction is not enabled|only user and assistant roles"
)
_NO_CREDIT = r"insufficient_quota|credit balance is too low|budget limit exceeded|requestsperday"
_SEVERAL_SAMPLES = r"multiple candidates|one candidate|(?<!\\)\bn\b|n_cmpl|slots"
_ADD_CREDIT = "The account has no credit or quota left. Run the same command once it has more."
_TOO_LARGE = (
    "One request is more than the account or server allows. Raise that limit, or lower "
    "context_length, max_tokens or max_n."
)
_OTHER_LIMIT = "Set max_tokens_field: max_completion_tokens."
_TOO_LONG = (
    "The prompt seems too long. Set context_length to what the server allows, or below that if "
    "it is already so."
)

# The first row that fits decides.
QUIRKS = (
    Quirk(_ANY, _FILTER, Action.FILTERED),
    Quirk(_ANY, _NO_SYSTEM_ROLE, Action.JOIN_SYSTEM),
    Quirk(_REFUSED, _NO_CREDIT, Action.STOP, _ADD_CREDIT),
    Quirk(_REFUSED, r"request too large", Action.STOP, _TOO_LARGE),
    Quirk((402,), f"{_ASKS_TO_WAIT}$", Action.RETRY),
    Quirk((402,), "", Action.STOP, _ADD_CREDIT),
    Quirk((408, 409, 429, *range(500, 600)), "", Action.RETRY),
    Quirk((UNCODED,), r"rate.limit|overloaded|server_error", Action.RETRY),
    Quirk((401, 403), "", Action.STOP, "{key}"),
    Quirk(_REFUSED, r"invalid_api_key|valid api key|api key not valid", Action.STOP, "{key}"),
    Quirk(range(300, 400), "", Action.STOP, "Redirects are not followed. Give the final URL."),
    Quirk((404,), "", Action.STOP, "{models}"),
    Quirk(_REFUSED, r"model_not_found", Action.STOP, "{models}"),
    Quirk(_REFUSED, r"context|too long|max_model_len|too many tokens", Action.STOP, _TOO_LONG),
    Quirk(_REFUSED, r"\btop_?p\b", Action.DROP_TOP_P),
    Quirk(_REFUSED, r"top_k|min_p", Action.STOP, "Set sampling: server, and check extra_body."),
    Quirk(_REFUSED, r"max_completion_tokens", Action.STOP, _OTHER_LIMIT),
    Quirk(_REFUSED, r"temperature", Action.STOP, "If the model has none, set omit: [temperature]."),
    Quirk(_REFUSED, r"max_tokens", Action.STOP, "Lower max_tokens, or set omit: [max_tokens]."),
    Quirk(_REFUSED, r"\bseed\b", Action.STOP, "If this server takes no seed, set omit: [seed]."),
    Quirk(_REFUSED, _SEVERAL_SAMPLES, Action.ONE_SAMPLE),
    Quirk((UNCODED,), "", Action.RETRY),
    Quirk(_ANY, "", Action.STOP, "Check served_model and extra_body."),
)


def quirk_of(status: int, text: str, asks_to_wait: bool, possible: Container[Action] = ()) -> Quirk:
    """The row for a reply. Retrying and stopping are always `possible`."""
    said = text.lower() + (_ASKS_TO_WAIT if asks_to_wait else "")
    return next(
        quirk
        for quirk in QUIRKS
        if (quirk.action in (Action.RETRY, Action.STOP) or quirk.action in possible)
        and status in quirk.statuses
        and re.search(quirk.pattern, said)
    )


def is_filtered(finish_reason: str) -> bool:
    """Whether a sample ended because the provider withheld it."""
    return bool(re.search(_FILTER, finish_reason.lower()))
