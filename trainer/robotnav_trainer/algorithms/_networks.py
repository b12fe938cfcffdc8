"""Network parts that learners share."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from robotnav_trainer.algorithms._replay import Batch


def perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


class Critics(nn.Module):
    """Q networks, evaluated as one batched product."""

    def __init__(self, inputs: int, hidden: tuple[int, ...], count: int = 2) -> None:
        super().__init__()
        shapes = list(pairwise((inputs, *hidden, 1)))
        self.weights = nn.ParameterList((torch.rand(count, rows, width) * 2 - 1) / rows**0.5 for rows, width in shapes)
        self.biases = nn.ParameterList(torch.zeros(count, 1, width) for _, width in shapes)
        self._layers = list(zip(self.weights, self.biases, strict=True))

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        """(count, batch, 1)."""
        # Doubled, since two action columns must be heard among a hundred others.
        values = torch.cat([observations, 2 * actions.to(observations.dtype)], dim=1)
        values = values.expand(len(self._layers[0][0]), -1, -1)
        for depth, (weight, bias) in enumerate(self._layers[:-1]):
            values = torch.baddbmm(bias, values, weight)
            if depth == 0:  # bounds the values of actions never tried; once is enough, and it is slow
                values = functional.layer_norm(values, values.shape[-1:])
            values = values.relu_()
        weight, bias = self._layers[-1]
        return torch.baddbmm(bias, values, weight).float()


def adam(module: nn.Module) -> torch.optim.Optimizer:
    """Its rate is a tensor, to be set in place, so that a captured CUDA graph follows it."""
    rate = torch.tensor(1e-3)
    return torch.optim.Adam([{"params": module.parameters(), "lr": rate}], fused=True, capturable=rate.is_cuda)


@torch.no_grad()
def follow(follower: nn.Module, leader: nn.Module, rate: float) -> None:
    """Move each weight that share of the way to the leader's."""
    torch._foreach_lerp_(list(follower.parameters()), list(leader.parameters()), rate)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()


def fit(critics: Critics, optimiser: torch.optim.Optimizer, batch: Batch, next_values: Tensor) -> Tensor:
    """One step toward the batch's returns followed by `next_values`; gives the loss."""
    values = critics(batch.observations, batch.actions)
    loss = functional.mse_loss(values, (batch.returns + batch.discounts * next_values).expand_as(values))
    descend(optimiser, loss)
    return loss
