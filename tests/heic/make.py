"""Writes the HEIC files in this folder. It needs pillow-heif, whose encoder is GPL: use a separate venv."""

from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image

BLOCKS = [[[200, 30, 30], [30, 200, 30], [0, 0, 0]], [[30, 30, 200], [255] * 3, [90] * 3]]
PHOTO = np.kron(BLOCKS, np.ones((16, 16, 1))).astype(np.uint8)
HERE = Path(__file__).parent
EXACT = {"quality": 100, "chroma": 444}

pillow_heif.register_heif_opener()
photo = Image.fromarray(PHOTO)
exif = Image.Exif()
exif[0x0112] = 6  # As on an iPhone, both the container and the EXIF block state the turn.
Image.fromarray(np.rot90(PHOTO)).save(HERE / "turned.heic", exif=exif.tobytes(), **EXACT)
deep = pillow_heif.from_bytes("RGB;16", photo.size, (PHOTO.astype("<u2") * 257).tobytes())
deep.save(HERE / "10-bit.heic", **EXACT)
deep.save(HERE / "hdr.heic", color_primaries=9, transfer_characteristics=16, **EXACT)
photo.save(HERE / "p3.heic", color_primaries=12, transfer_characteristics=13, **EXACT)
first = Image.new("RGB", (16, 16))
first.save(HERE / "burst.heic", save_all=True, append_images=[photo], primary_index=1, **EXACT)
