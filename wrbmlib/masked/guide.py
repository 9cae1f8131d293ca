"""A recognition network that tells the Gibbs sampler where the object is. It is no part of the paper.

A chain stays near its first guess, and a first guess from the RBMs alone is often wrong. The network learns
from *dreams* that follow eq. 1: an object, cut out by its inferred mask, in front of another background.
Their masks are right by construction, so the network learns what an outline looks like, and then cuts out
better objects for the next round.
"""

import math
from typing import Self

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import affine_grid, cross_entropy, grid_sample, interpolate, max_pool2d

from wrbmlib.rbm.arrays import State
from wrbmlib.rbm.learner import annealed, drawn

BEHIND, OBJECT, COVER = range(3)
"""What a pixel shows."""

_WIDTH, _COARSEST = 12, 4  # Channels that each level adds, and the side of the last level.
_UPDATES, _BATCH_SIZE, _LEARNING_RATE, _WEIGHT_DECAY = 110, 32, 0.01, 0.05
_SHIFT, _STRETCH = 0.12, 0.15  # Of the image's side, at most. They keep place from standing in for outline.
_COVERED, _COVER_RADII = (
    0.8,
    (0.2, 0.65),
)  # The share of dreams with an occluder, and its size in half images.
_PIXELS_AT_ONCE = 2**16


def _stage(*widths: int) -> nn.Sequential:
    pairs = zip(widths, widths[1:], strict=False)
    steps = ((nn.Conv2d(a, b, 3, padding=1, bias=False), nn.BatchNorm2d(b), nn.ReLU(True)) for a, b in pairs)
    return nn.Sequential(*(part for step in steps for part in step))


class Guide(nn.Module):
    """A small U-Net for images of shape (channels, height, width), with or without an occluder."""

    def __init__(self, shape: tuple[int, ...], occlusion: bool, device: torch.device) -> None:
        super().__init__()
        levels = 1 + max(0, math.ceil(math.log2(max(shape[1:]) / _COARSEST)))
        widths = [_WIDTH * (k + 1) for k in range(levels)]
        with torch.device("meta"):  # Torch's own first weights would draw on the caller's random numbers.
            self.scale = nn.BatchNorm2d(shape[0])
            self.down = nn.ModuleList(map(_stage, [shape[0] + 2, *widths], widths, widths, strict=False))
            self.up = nn.ModuleList(_stage(a + b, a) for a, b in zip(widths, widths[1:], strict=False))
            self.last = nn.Conv2d(_WIDTH, 2 + occlusion, 1)
        self.shape, self.occlusion = shape, occlusion
        self.to_empty(device=device).to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        """Each pixel's score for what it shows."""
        places = _places(images).expand(len(images), -1, -1, -1)
        x = torch.cat([self.scale(images), places], 1).contiguous(memory_format=torch.channels_last)
        finer: list[Tensor] = []
        for stage in self.down:
            finer.append(x := stage(max_pool2d(x, 2, ceil_mode=True) if finer else x))
        for stage, own in zip(reversed(self.up), finer[-2::-1], strict=True):
            x = stage(torch.cat([own, interpolate(x, own.shape[2:])], 1))
        return self.last(x)

    def _images(self, rows: Tensor) -> Tensor:
        return rows.view(len(rows), *self.shape[1:], -1).permute(0, 3, 1, 2)

    @torch.no_grad()
    def scores(self, x: Tensor) -> Tensor:
        """(rows, what is shown, pixels): log odds against the background, for the sampler's rows."""
        parts = self._images(x).split(math.ceil(_PIXELS_AT_ONCE / math.prod(self.shape[1:])))
        scores = torch.cat([self(part).flatten(2) for part in parts])
        return scores - scores[:, :1]

    def shapes(self, x: Tensor) -> Tensor:
        """Masks for a ``ShapeModel``. A covered pixel is as likely inside the shape as outside."""
        p = self.scores(x).softmax(1)
        return (p[:, OBJECT] + p[:, COVER] / 2).view(-1, *self.shape[1:])

    def reset(self, generator: Generator) -> Self:
        """Take random weights."""
        for part in self.modules():
            if isinstance(part, nn.BatchNorm2d):
                part.reset_parameters()
            elif isinstance(part, nn.Conv2d):
                nn.init.kaiming_uniform_(part.weight, 5**0.5, generator=generator)
        self.last.bias.data.zero_()  # type: ignore[union-attr]
        return self

    @torch.enable_grad()
    def learn(self, x: Tensor, masks: Tensor, given: Tensor, clutter: Tensor, generator: Generator) -> None:
        """One round, from rows of images, what their pixels show, which were ``given``, and backgrounds."""
        objects = torch.cat([self._images(x), self._images(masks)], 1)
        optimizer = torch.optim.AdamW(self.train().parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
        for update in range(_UPDATES):
            rows = drawn(len(x), _BATCH_SIZE, generator)
            behind, before = self._images(clutter[drawn(len(clutter), 2 * _BATCH_SIZE, generator)]).chunk(2)
            images, shown = _dream(objects[rows], given[rows], behind, generator)
            if self.occlusion:
                cover = _covers(images, generator)
                images, shown = before.where(cover, images), shown.masked_fill(cover, COVER)
            optimizer.param_groups[0]["lr"] = annealed(_LEARNING_RATE, update, _UPDATES)
            optimizer.zero_grad()
            cross_entropy(self(images), shown[:, 0]).backward()
            optimizer.step()
        self.eval()

    def state(self) -> State:
        """The parameters as named arrays."""
        return {name: array.cpu().numpy().copy() for name, array in self.state_dict().items()}

    def restore(self, state: State) -> Self:
        """The inverse of ``state``."""
        self.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
        return self


def _uniform(low: float, high: float, generator: Generator, *shape: int) -> Tensor:
    return torch.empty(shape, device=generator.device).uniform_(low, high, generator=generator)


def _places(images: Tensor) -> Tensor:
    """(2, height, width): y and x, from -1 to 1."""
    axes = (torch.linspace(-1, 1, size, device=images.device) for size in images.shape[2:])
    return torch.stack(torch.meshgrid(*axes, indexing="ij"))


def _dream(objects: Tensor, sure: Tensor, behind: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
    """Images and masks. An object's last channel is its mask. A ``sure`` one may keep its background."""
    n = len(objects)
    stretch = _uniform(-_STRETCH, _STRETCH, generator, n, 2).exp()
    stretch[::2, 0] *= -1  # Mirrored.
    moves = torch.cat([stretch.diag_embed(), 2 * _uniform(-_SHIFT, _SHIFT, generator, n, 2, 1)], 2)
    grid = affine_grid(moves, list(objects.shape), align_corners=False)
    moved = grid_sample(objects, grid, "nearest", "border", align_corners=False)
    images, mask = moved[:, :-1], moved[:, -1:]
    kept = sure & (_uniform(0, 1, generator, n) < 0.5)
    return images.where((mask != BEHIND) | kept[:, None, None, None], behind), mask.long()


def _covers(images: Tensor, generator: Generator) -> Tensor:
    """Boolean shapes of any place and direction, from ellipses to boxes with round corners."""
    each = len(images), 1, 1, 1
    offset = torch.complex(*_places(images)) - torch.complex(*_uniform(-0.8, 0.8, generator, 2, *each))
    offset = offset * (1j * _uniform(0, math.pi, generator, *each)).exp()
    along = torch.stack([offset.real, offset.imag]).abs() / _uniform(*_COVER_RADII, generator, 2, *each)
    inside = (along ** _uniform(2, 8, generator, *each)).sum(0) < 1
    return inside & (_uniform(0, 1, generator, *each) < _COVERED)
