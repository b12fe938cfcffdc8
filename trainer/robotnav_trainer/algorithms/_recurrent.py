"""The network of Mirowski et al. (2017) that a3cNav and appoNav train: two stacked LSTMs, and two depth heads."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from robotnav_trainer.algorithms import Recipe
from robotnav_trainer.algorithms._networks import perceptron
from robotnav_trainer.algorithms._on_policy import PolicyHead
from robotnav_trainer.algorithms._stepping import Layout, Step


class PictureEncoder(nn.Module):
    """Two convolutions over the picture that an observation begins with."""

    def __init__(self, side: int, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self._side = side
        convolutions = [nn.Conv2d(3, 16, 8, stride=4), nn.ReLU(), nn.Conv2d(16, 32, 4, stride=2), nn.ReLU()]
        self.layers = nn.Sequential(*convolutions, nn.Flatten())
        self.layers += perceptron(self.layers(torch.zeros(1, 3, side, side)).shape[1], *hidden)

    def forward(self, features: Tensor) -> Tensor:
        pictures = features[..., : 3 * self._side**2].reshape(-1, self._side, self._side, 3)
        return self.layers(pictures.permute(0, 3, 1, 2)).reshape(*features.shape[:-1], -1)


class Actor(nn.Module):
    """The first LSTM is given the view and the last reward; the second also the velocity and the last action."""

    def __init__(self, layout: Layout, recipe: Recipe) -> None:
        super().__init__()
        self._layout, (first, second), view = layout, recipe.lstm_sizes, recipe.actor_hidden[-1]
        side, hidden = layout.image_side, recipe.actor_hidden
        encoder = PictureEncoder(side, hidden) if side else perceptron(layout.actor_inputs, *hidden)
        self.encoder = nn.Sequential(encoder, nn.ReLU())
        self.first = nn.LSTMCell(view + _width(layout.last_reward), first)
        self.second = nn.LSTMCell(view + first + _width(layout.velocity) + layout.actions, second)
        self.head = PolicyHead(second, layout)
        self._memory_parts = [first, first, second, second]
        self.state_size = sum(self._memory_parts) + layout.actions

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The state is the LSTMs' memory, then the last action."""
        memory, last_actions = state.split([sum(self._memory_parts), self._layout.actions], dim=1)
        hidden, memory = self.recur(self.encoder(features), features, last_actions, memory)
        actions = self.head(hidden)
        return actions, torch.cat([memory, actions], dim=1)

    def hidden(self, last: Step, memory: Tensor, view: Tensor | None = None) -> tuple[Tensor, Tensor]:
        features, goes_on = last.next_observations[:, : self._layout.actor_inputs], ~last.restarted[:, None]
        view = self.encoder(features) if view is None else view
        return self.recur(view, features, last.actions * goes_on, memory * goes_on)

    def blank_memory(self, count: int) -> Tensor:
        return torch.zeros(count, sum(self._memory_parts))

    def recur(self, view: Tensor, features: Tensor, last_actions: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        parts = memory.split(self._memory_parts, dim=1)
        first = self.first(torch.cat([view, features[:, self._layout.last_reward]], dim=1), parts[:2])
        context = [view, first[0], features[:, self._layout.velocity], last_actions]
        second = self.second(torch.cat(context, dim=1), parts[2:])
        return second[0], torch.cat([*first, *second], dim=1)


class Unrolled(NamedTuple):
    hidden: Tensor
    values: Tensor
    depth_error: Tensor


class Networks(nn.ModuleDict):
    def __init__(self, layout: Layout, recipe: Recipe) -> None:
        top, view, depths = recipe.lstm_sizes[1], recipe.actor_hidden[-1], _width(layout.depth)
        # A critic that saw the depth map would leave the depth heads nothing to teach it.
        self._truth = slice(layout.actor_inputs, layout.actor_inputs if layout.image_side else layout.critic_inputs)
        self._layout = layout
        super().__init__(
            {
                "actor": Actor(layout, recipe),
                "critic": perceptron(top + _width(self._truth), *recipe.critic_hidden, 1),
                "view_depth": nn.Linear(view, depths),
                "memory_depth": nn.Linear(top, depths),
            }
        )

    def unroll(self, steps: Step, memory: Tensor) -> Unrolled:
        actor, observations, hiddens = self.get_submodule("actor"), steps.next_observations, []
        assert isinstance(actor, Actor)
        views = actor.encoder(observations[..., : self._layout.actor_inputs])
        for view, *last in zip(views, *steps, strict=True):
            hidden, memory = actor.hidden(Step(*last), memory, view)
            hiddens.append(hidden)
        hidden, depths = torch.stack(hiddens), observations[..., self._layout.depth]
        guesses = torch.stack([self["view_depth"](views), self["memory_depth"](hidden)])
        values = self["critic"](torch.cat([hidden, observations[..., self._truth]], dim=2))[..., 0].float()
        return Unrolled(hidden, values, (guesses.float() - depths).square().mean())


def _width(columns: slice) -> int:
    return columns.stop - (columns.start or 0)
