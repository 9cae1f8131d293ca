"""Persistent CD by plain SGD for binary units, arranged for speed.

A small update spends most of its time on calls, not on arithmetic, so this takes ``Learner``'s step in a
third of them. The biases are the weights of units that are always on, and the data and the chains go up
through the weights as one stack.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Generator, Tensor

from wrbmlib.rbm.learner import Learner, Rows, batches

_ALWAYS_ON = 1e30
_NOISE_BLOCK = 2**17


def uniform_noise(
    rows: int, widths: tuple[int, ...], generator: Generator, dtype: torch.dtype
) -> Iterator[tuple[Tensor, ...]]:
    """Without end, a (rows, width) tensor for each width, uniform on [0, 1) in steps of 2 ** -16.

    torch's own generator would take longer than a small model's matrix products.
    """
    seed = torch.randint(2**62, (), generator=generator, device=generator.device)
    bits, count = np.random.SFC64(int(seed)), max(1, _NOISE_BLOCK // (rows * sum(widths)))

    def draw(width: int) -> tuple[Tensor, ...]:
        size = count * rows * width
        values = bits.random_raw(size // 4 + 1).view(np.uint16)[:size] * np.float32(2**-16)
        return torch.from_numpy(values.reshape(count, rows, width)).to(generator.device, dtype).unbind()

    while True:
        yield from zip(*map(draw, widths), strict=True)


def plain_epoch(learner: Learner, v: Rows, batch_size: int) -> None:
    """One ``learner.step`` for each batch of the rows of ``v``."""
    machine, rate = learner.machine, learner.learning_rate
    order = batches(len(v), batch_size, learner.generator)
    n = len(order[0])
    weights = machine.weights.new_full([size + 1 for size in machine.weights.shape], _ALWAYS_ON)
    parts = weights[:-1, :-1], weights[-1, :-1], weights[:-1, -1]
    for part, parameter in zip(parts, machine.parameters(), strict=True):
        part.copy_(parameter)
    visible, hidden = weights.new_ones(2 * n, weights.shape[1]), weights.new_ones(2 * n, len(weights))
    (data, dreams), (pull, chains) = visible.split(n), hidden.split(n)
    chains[:, :-1] = machine.encode(v.index_select(0, order[0])) if learner.chains is None else learner.chains
    data, up, across = data[:, :-1], weights.T, hidden.T
    noise = uniform_noise(n, weights.shape, learner.generator, weights.dtype)
    for rows, (for_hidden, for_visible) in zip(order, noise, strict=False):
        size = rows.shape[0]
        if isinstance(v, Tensor):
            torch.index_select(v, 0, rows, out=data if size == n else data[:size])
        else:
            data[:size] = v.index_select(0, rows)
        torch.mm(for_hidden.lt_(chains), weights, out=dreams).sigmoid_().gt_(for_visible)
        torch.mm(visible, up, out=hidden).sigmoid_()
        if size < n:  # The last batch is short.
            pull[:size] *= n / size
            pull[size:] = 0
        pull.neg_()
        weights.addmm_(across, visible, alpha=-rate / n)
    for part, parameter in zip(parts, machine.parameters(), strict=True):
        parameter.copy_(part)
    learner.chains, learner.updates = chains[:, :-1], learner.updates + len(order)
