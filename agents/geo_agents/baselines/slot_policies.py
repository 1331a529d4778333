"""Stable-Baselines3 policies for GEO-Edit-v0 that score every slot with the same weights."""

from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from geo_env.envs.edit_rules import PROGRESS_WIDTH, slot_rows
from geo_env.rewriting.page import ALLOWED, LENGTH, SLOT_WIDTH

# Lengths, room and shares vary by a tenth or two, which is little for a fresh network.
_GAIN = 3.0


class SlotNetwork(nn.Module):
    """Each slot is encoded alone, and scored beside the best that the other slots offer."""

    def __init__(self, fact_slots: int, width: int) -> None:
        super().__init__()
        self.fact_slots = fact_slots
        inputs = 2 * (SLOT_WIDTH + PROGRESS_WIDTH)  # a half for adds, and a half for drops
        self.encode = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width))
        self.gather = nn.Sequential(nn.Linear(2 * width + PROGRESS_WIDTH, width), nn.ReLU())
        self.inform, self.score = nn.Linear(width, width), nn.Linear(width, 1)

    def read(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """A vector for each slot, and one for the whole page."""
        rows, progress = slot_rows(observations), _GAIN * observations[:, -PROGRESS_WIDTH:]
        inputs = torch.cat([_GAIN * rows, progress[:, None].expand(-1, rows.shape[1], -1)], dim=-1)
        adds = (torch.arange(rows.shape[1], device=rows.device) < self.fact_slots)[:, None]
        slots = self.encode(torch.cat([inputs * adds, inputs * ~adds], dim=-1))
        present = slots.relu() * (rows[..., LENGTH, None] > 0)
        pools = [part.amax(dim=1) for part in present.tensor_split([self.fact_slots], dim=1)]
        return slots, self.gather(torch.cat([*pools, progress], dim=-1))

    def forward(self, observations: Tensor) -> Tensor:
        """A score for each action. Stopping has 0, and so has an edit that is not allowed."""
        slots, page = self.read(observations)
        scores = self.score((slots + self.inform(page)[:, None]).relu())[..., 0]
        scores = scores * slot_rows(observations)[..., ALLOWED]
        return nn.functional.pad(scores, (1, 0))


class _ActorAndCritic(nn.Module):
    """In the shape of SB3's MlpExtractor."""

    def __init__(self, actions: int, fact_slots: int, width: int) -> None:
        super().__init__()
        self.actor, self.critic = SlotNetwork(fact_slots, width), SlotNetwork(fact_slots, width)
        self.latent_dim_pi, self.latent_dim_vf = actions, width

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(observations), self.forward_critic(observations)

    def forward_actor(self, observations: Tensor) -> Tensor:
        return self.actor.forward(observations)

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self.critic.read(observations)[1]


class _SharedSlots:
    def __init__(self, *arguments: Any, fact_slots: int, width: int = 32, **keywords: Any) -> None:
        self._sizes = fact_slots, width
        super().__init__(*arguments, **keywords)


class _SlotActor(_SharedSlots):
    action_net: Any
    mlp_extractor: Any

    def _build_mlp_extractor(self: Any) -> None:
        self.ortho_init = False
        self.mlp_extractor = _ActorAndCritic(int(self.action_space.n), *self._sizes)

    def _build(self: Any, lr_schedule: Any) -> None:
        super()._build(lr_schedule)  # type: ignore[misc]
        self.action_net = nn.Identity()  # SB3's last layer would give each slot its own weights
        self.optimizer = self.optimizer_class(
            self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs
        )


class SlotPolicy(_SlotActor, ActorCriticPolicy):
    """For PPO and A2C."""


class MaskableSlotPolicy(_SlotActor, MaskableActorCriticPolicy):
    """For MaskablePPO."""


class SlotQPolicy(_SharedSlots, DQNPolicy):
    """For DQN."""

    def make_q_net(self) -> QNetwork:
        network = super().make_q_net()
        network.q_net = nn.Sequential(SlotNetwork(*self._sizes)).to(self.device)
        return network
