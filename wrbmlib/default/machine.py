"""An RBM in which one block of hidden units is on at a time."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor
from torch.nn.functional import softplus

from wrbmlib.rbm.coins import coin_flips
from wrbmlib.rbm.machine import Machine


@dataclass
class GatedMachine(Machine):
    """The core's energy, over fewer hidden states.

    Hidden units come in blocks. The first unit of a block is its gate. Exactly one gate is on, and
    the other units can be on only behind it. So each block is an RBM of its own, the whole is
    their mixture, and P(block | v) is a softmax of the blocks' negative free energies.
    """

    n_blocks: int = 1

    def _blocks(self, hidden: Tensor) -> Tensor:
        return hidden.view(len(hidden), -1, self.n_blocks)  # (rows, gate and then units, blocks)

    def block_scores(self, total: Tensor) -> Tensor:
        """Minus each block's free energy, up to a term that all blocks share."""
        blocks = self._blocks(total)
        return blocks[:, 0] + softplus(blocks[:, 1:]).sum(1)

    def spread(self, total: Tensor, per_block: Tensor) -> Tensor:
        """``per_block`` times the derivative of each block's score by the total input."""
        slope = torch.sigmoid(self._blocks(total))
        slope[:, 0] = 1
        return slope.mul_(per_block[:, None]).flatten(1)

    def hidden_mean(self, total: Tensor) -> Tensor:
        return self.spread(total, self.block_scores(total).softmax(1))

    def hidden_sample(self, mean: Tensor, generator: Generator) -> Tensor:
        blocks = self._blocks(mean)
        level = mean.new_empty(len(mean), 1).uniform_(generator=generator)
        chosen = (blocks[:, 0].cumsum(1) <= level).sum(1).clamp_max(self.n_blocks - 1)
        rows = torch.arange(len(mean), device=mean.device)
        inside = blocks[rows, :, chosen]
        h = torch.zeros_like(blocks)
        h[rows, :, chosen] = coin_flips(inside / inside[:, :1].clamp_min(1e-30), generator)
        return h.flatten(1)

    def hidden_log_partition(self, total: Tensor) -> Tensor:
        return self.block_scores(total).logsumexp(1)
