"""AgenticGEO's settings. The defaults are those of Table 6."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from geo_agents.backbone_settings import BackboneSettings
from geo_env.settings import Settings


class CriticSettings(BackboneSettings):
    # A longer document keeps its head and its tail.
    document_tokens: PositiveInt = 1024
    head_width: PositiveInt = 256
    # Contexts in one step of offline alignment.
    batch_size: PositiveInt = 2
    # Lambda in Eq. 5.
    regression_weight: NonNegativeFloat = 0.2
    # Epochs of the head alone, then of head and LoRA together.
    warmup_epochs: NonNegativeInt = 1
    epochs: NonNegativeInt = 2
    # A context gives every pair among its top strategies, and so many drawn from the rest.
    dense_top: PositiveInt = 5
    global_pairs: NonNegativeInt = 10
    # The head also gets what an observation says of an edit. None is wherever there are edits.
    observes_edits: bool | None = None


class EvolverSettings(BackboneSettings):
    learning_rate: PositiveFloat = 2e-4
    document_tokens: PositiveInt = 256
    # Of the choice of a move, and of the words that it writes.
    choice_temperature: PositiveFloat = 2.0
    temperature: PositiveFloat = 0.8
    phrase_tokens: PositiveInt = 20
    # Beta in Eq. 11, and the largest weight that a child can have.
    awr_temperature: PositiveFloat = 1.0
    max_weight: PositiveFloat = 20.0


class EvolutionSettings(Settings):
    iterations: NonNegativeInt = 100
    # Each parent has so many children by the evolver, and by symbolic operators. The total
    # should be well above exploit + explore, or screening does nothing.
    parents: PositiveInt = 4
    neural_children: NonNegativeInt = 3
    symbolic_children: NonNegativeInt = 3
    # K_top and K_rand: the candidates that the engine evaluates.
    exploit: PositiveInt = 4
    explore: NonNegativeInt = 4
    # Alpha in Eq. 10.
    sibling_weight: NonNegativeFloat = 0.8
    # Rank a child against the others on its task, which takes the task's luck out of its gain.
    centre_gains: bool = False
    # Updates an iteration. They take its labels whole, and a sample of the older ones.
    critic_updates: NonNegativeInt = 2
    evolver_updates: NonNegativeInt = 2
    batch_size: PositiveInt = 2
