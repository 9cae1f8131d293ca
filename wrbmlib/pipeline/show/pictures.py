"""Pictures that may be published, in place of a dataset's own: free photos, or generated look-alikes."""

import cv2
import numpy as np

from wrbmlib.datasets.dataset import Dataset
from wrbmlib.datasets.samples import free_photo

_PHOTOS = {
    "voc": ["chelsea", "stereo_motorcycle", "camera", "astronaut", "coffee"],
    "lmo": ["china", "rocket", "camera"],
    "clothing": ["camera", "grace_hopper", "astronaut"],
}
Colour = tuple[int, int, int]


class _Canvas:
    def __init__(self, height: int, width: int, colour: Colour, seed: int) -> None:
        self.rng, self.pixels = np.random.default_rng(seed), np.full((height, width, 3), colour, float)
        self.y, self.x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]

    def noise(self, rows: int, columns: int) -> np.ndarray:
        grid = self.rng.normal(size=(rows, columns))
        return cv2.resize(grid, self.y.shape[::-1], interpolation=cv2.INTER_CUBIC)

    def blob(self, y: float, x: float, down: float, across: float) -> np.ndarray:
        """Below 1 inside a ragged ellipse."""
        return np.hypot((self.y - y) / down, (self.x - x) / across) + 0.15 * self.noise(24, 24)

    def paint(self, where: np.ndarray, colour: Colour, blur: float = 1, grain: np.ndarray | int = 0) -> None:
        share = cv2.GaussianBlur(where.astype(float), (0, 0), blur)[..., None]
        self.pixels += share * (np.add(colour, np.expand_dims(grain, -1)) - self.pixels)

    def photo(self, grain: np.ndarray) -> np.ndarray:
        return (self.pixels + grain[..., None]).clip(0, 255).astype(np.uint8)


def _steel(number: int) -> np.ndarray:
    """A scratch, patches, inclusions, and a scratch beside a patch."""
    grey = (70, 185, 115, 130)[number]
    plate = _Canvas(200, 200, (grey, grey, grey), number)
    if number in (0, 3):
        line = abs(plate.x - 0.3 - 0.08 * plate.y) < 0.022 + 0.004 * plate.noise(12, 2)
        plate.paint(line, (205, 205, 205), 1.2, 22 * plate.noise(14, 100))
    for y, x in {1: [(0.25, 0.3), (0.7, 0.72)], 3: [(0.55, 0.7)]}.get(number, []):
        plate.paint(plate.blob(y, x, 0.24, 0.15) < 1, (55, 55, 55), 3, 7 * plate.noise(60, 60))
    for y, x in [(0.3, 0.3), (0.62, 0.66)] * (number == 2):
        plate.paint(plate.blob(y, x, 0.26, 0.028) < 1, (78, 78, 78), 1.8)
    return plate.photo(3 * plate.noise(4, 30) + (2, 13, 2, 5)[number] * plate.noise(80, 120))


def _leaf(number: int) -> np.ndarray:
    """With orange spots like rust, a brown blotch like a miner's, or a dark one like phoma."""
    desk = _Canvas(512, 1024, (232, 222, 222), number)
    along, across = (desk.x - 0.5) / 0.44, abs(desk.y - 0.5)
    desk.pixels -= 35 * along[..., None] ** 2
    leaf = across < (1 - along**2) * (0.3 + 0.008 * desk.noise(3, 30))
    folds = 9 * (9 * (desk.x - 0.5 * across) % 1) + 5 * desk.noise(6, 10)
    desk.paint(leaf, (52, 84, 22), 1.5, folds)
    desk.paint(leaf & (across < 0.005), (125, 150, 70))
    count, size, colour = [(7, 0.045, (205, 140, 25)), (2, 0.11, (112, 66, 30)), (1, 0.12, (35, 24, 16))][
        number
    ]
    for y, x in desk.rng.uniform((0.33, 0.28), (0.67, 0.72), (count, 2)):
        spot = desk.blob(y, x, size, size / 2)
        desk.paint(leaf & (spot < 1.25), (135, 135, 25), 6)
        desk.paint(leaf & (spot < 1), colour, 2, 13 * desk.noise(90, 180))
    return desk.photo(1.5 * desk.noise(256, 512))


def _land(number: int) -> np.ndarray:
    """Sand with a shore, roads, a block of houses and a grove, each time turned another way."""
    land = _Canvas(256, 256, (196, 190, 192), number)
    land.pixels += (7 * land.noise(6, 6) + 5 * land.noise(50, 50))[..., None]
    block = (land.x > 0.57) & (land.y < 0.55 + 0.15 * number)
    roofs = block & (land.x * 16 % 1 < 0.65) & (land.y * 13 % 1 < 0.65) & (land.noise(32, 32) > -1)
    land.paint(block, (130, 128, 135))
    land.paint(np.roll(roofs, (-3, 3), (0, 1)) & block, (35, 38, 50), 0.6)
    land.paint(roofs, (205, 200, 205), 0.6, 28 * land.noise(70, 70))
    land.paint(
        (land.blob(0.85, 0.78, 0.12, 0.2) < 1) * (number < 2), (40, 62, 48), 1, 16 * land.noise(80, 80)
    )
    land.paint(abs(land.x - 0.52) < 0.022, (80, 84, 98))
    land.paint(land.x + 0.04 * land.noise(5, 2) < 0.3 - 0.08 * number, (22, 48, 44), 1.5)
    return np.ascontiguousarray(np.rot90(land.photo(2 * land.noise(200, 200)), number))


_GENERATED = {"steel": (_steel, 4), "coffee": (_leaf, 3), "dubai": (_land, 3)}


def suiting(name: str, data: Dataset | None = None) -> list[np.ndarray]:
    """A few pictures for the model of that dataset, none of which it has learnt from."""
    if name in _GENERATED:
        draw, count = _GENERATED[name]
        return list(map(draw, range(count)))
    if data and data.public:
        return list(data.test.photos[:5])
    return list(map(free_photo, _PHOTOS.get(name, _PHOTOS["voc"])))
