"""Coin flips. In learning, torch's own would take longer than a small model's matrix products."""

import numpy as np
import torch
from torch import Generator, Tensor

_BLOCK = 2**17  # Numbers that are drawn at once.


class Stock(Generator):
    """A CPU generator that also keeps uniform numbers of 16 bits in stock, for each shape it meets."""

    def fill_from(self, other: Generator) -> Stock:
        """Take a seed."""
        self.manual_seed(seed := int(torch.randint(2**62, (), generator=other)))
        self.bits = np.random.SFC64(seed)
        self.stocks: dict[torch.Size, list[Tensor]] = {}
        return self

    def uniform_like(self, like: Tensor) -> Tensor:
        """Numbers strictly between 0 and 1."""
        if not (stock := self.stocks.get(like.shape)):
            count = 1 if stock is None else max(1, _BLOCK // like.numel())  # A shape may come only once.
            size = count * like.numel()
            values = np.multiply(
                self.bits.random_raw(size // 4 + 1).view(np.uint16)[:size], np.float32(2**-16)
            )
            values += np.float32(2**-17)
            stock = self.stocks[like.shape] = list(torch.from_numpy(values).to(like).view(count, *like.shape))
        return stock.pop()


def coin_flips(probability: Tensor, generator: Generator) -> Tensor:
    """Ones with the given probabilities, zeros elsewhere."""
    if type(generator) is Stock:
        return generator.uniform_like(probability).lt_(probability)
    return torch.empty_like(probability).uniform_(generator=generator).lt_(probability)
