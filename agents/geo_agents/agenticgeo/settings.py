"""AgenticGEO's settings. The defaults are those of Table 6."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from geo_agents.backbone_settings import BackboneSettings
from geo_env.settings import Settings


class CriticSettings(BackboneSettings):
    """The settings of AgenticGEO's language-model critic."""

    document_tokens: PositiveInt = 1024
    """The most tokens of a document that the critic reads. A longer one keeps its start and its
    end.
    """
    head_width: PositiveInt = 256
    """The width of the hidden layer in the head that turns the model's state into a gain."""
    batch_size: PositiveInt = 2
    """The number of labelled tasks in one step of the critic's first training, which the paper
    calls offline alignment.
    """
    regression_weight: NonNegativeFloat = 0.2
    """The weight of the Huber loss on gains, beside the loss on how pairs of strategies are ranked.
    It is lambda in Eq. 5.
    """
    warmup_epochs: NonNegativeInt = 1
    """The number of epochs in which only the head is trained."""
    epochs: NonNegativeInt = 2
    """The number of epochs after that, in which the head and LoRA are trained together."""
    dense_top: PositiveInt = 5
    """The ranking loss takes every pair among this many of a task's best strategies."""
    global_pairs: NonNegativeInt = 10
    """The number of further pairs that the ranking loss draws at random for each task."""
    observes_edits: bool | None = None
    """Whether the head also gets the features that a policy observes of an edit. If unset, it does
    so when the strategies are edit rules.
    """


class EvolverSettings(BackboneSettings):
    """The settings of AgenticGEO's evolver."""

    learning_rate: PositiveFloat = 2e-4
    """The learning rate of the AdamW optimizer."""
    document_tokens: PositiveInt = 256
    """The most tokens of a document that the evolver reads."""
    choice_temperature: PositiveFloat = 2.0
    """The temperature at which the evolver chooses an operator."""
    temperature: PositiveFloat = 0.8
    """The temperature at which it writes a new phrase."""
    phrase_tokens: PositiveInt = 20
    """The most tokens in a phrase that it writes."""
    awr_temperature: PositiveFloat = 1.0
    """How evenly training weighs the children. A lower value favours those that did best more
    strongly. It is beta in Eq. 11.
    """
    max_weight: PositiveFloat = 20.0
    """The largest weight that one child can have in training."""


class EvolutionSettings(Settings):
    """The settings of AgenticGEO's training loop."""

    iterations: NonNegativeInt = 100
    """The number of iterations. Each draws a task, and costs one engine call for its baseline and
    one for each candidate that is measured.
    """
    parents: PositiveInt = 4
    """The number of strategies that are drawn from the archive as parents in each iteration. Keep
    their children well above `exploit + explore` in all, or the critic has nothing to screen.
    """
    neural_children: NonNegativeInt = 3
    """The number of children that the evolver makes of each parent."""
    symbolic_children: NonNegativeInt = 3
    """The number of children that random operators make of each parent."""
    exploit: PositiveInt = 4
    """The engine measures this many of the candidates that the critic rates highest. It is K_top in
    the paper.
    """
    explore: NonNegativeInt = 4
    """The engine also measures this many other candidates, drawn at random. It is K_rand in the
    paper.
    """
    sibling_weight: NonNegativeFloat = 0.8
    """How much of its siblings' mean is taken from a child's improvement when the evolver is
    trained. That mean includes the child itself. It is alpha in Eq. 10.
    """
    centre_gains: bool = False
    """Whether to rank a child by its lead over the other candidates on its task. That takes the
    task's luck out of its gain. The critic still learns from plain gains.
    """
    critic_updates: NonNegativeInt = 2
    """The number of updates of the critic in each iteration. The iteration's new labels are dealt
    among them, so all are trained on.
    """
    evolver_updates: NonNegativeInt = 2
    """The number of updates of the evolver in each iteration. The new families of children are
    dealt among them in the same way.
    """
    batch_size: PositiveInt = 2
    """The number of labels or families in an update. A sample of older ones fills the room that the
    new ones leave.
    """
