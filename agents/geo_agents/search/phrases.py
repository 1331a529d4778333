"""What symbolic mutation writes into free-text fields. The evolver sees them as examples."""

GOALS = (
    "Answer the search query directly in the first sentence",
    "Name the subject of the query in every sentence",
    "Keep only the facts that bear on the query",
    "Define the main term, then give the details",
    "Make every sentence understandable by itself",
    "Explain the reason behind each fact",
    "Turn vague statements into specific ones",
    "Cover the follow-up questions that a reader would ask",
)
ROLES = (
    "an encyclopedia editor",
    "a patient teacher",
    "a news reporter",
    "a specialist in the field",
    "a help-desk writer",
)
RULES = (
    "Use the exact words of the query",
    "Put the most useful fact first",
    "Keep every number and name",
    "State one fact in each sentence",
    "Remove advertising and filler",
    "Replace pronouns with what they refer to",
    "Avoid hedging words",
    "Prefer the active voice",
)
STEPS = (
    "work out what the searcher wants",
    "pick the facts that answer it",
    "order the facts by importance",
    "find what is unclear",
)
CONFLICT_RESOLUTIONS = (
    "accuracy comes before style",
    "clarity comes before detail",
    "relevance comes before completeness",
)
PRELUDES = (
    "Open with a one-sentence answer",
    "Begin by restating the query",
    "Start with a definition",
)
POST_CHECKS = (
    "End by restating the answer",
    "Finally, delete any repeated sentence",
    "Confirm that the query is answered",
)
