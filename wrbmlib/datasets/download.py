"""Where the public datasets come from, and how they get onto this disk."""

import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pooch

from wrbmlib.errors import InputError


class Source(NamedTuple):
    """One file to fetch. Once it is unpacked into ``folder``, ``proof`` exists there."""

    file: str
    urls: Sequence[str]
    checksum: str | None
    folder: str
    proof: str


def _voc(split: str, md5: str) -> Source:
    file = f"VOC{split}_06-Nov-2007.tar"
    hosts = (
        "https://thor.robots.ox.ac.uk/pascal/VOC/voc2007/",
        "http://host.robots.ox.ac.uk/pascal/VOC/voc2007/",
        "https://pjreddie.com/media/files/",
    )
    proof = f"VOC2007/ImageSets/Segmentation/{split}.txt"
    return Source(file, [host + file for host in hosts], f"md5:{md5}", "VOCdevkit", proof)


def _parts(file: str, checksum: str | None = None) -> Source:
    url = f"https://vis-www.cs.umass.edu/lfw/part_labels/{file}"
    return Source(file, [url], checksum, "lfw", file.removesuffix(".tgz"))


SOURCES = {
    "lmo": [
        Source(
            "SiftFlowDataset.zip",
            ["http://www.cs.unc.edu/~jtighe/Papers/ECCV10/siftflow/SiftFlowDataset.zip"],
            None,  # None is published; the archive's own CRCs are checked as it is unpacked.
            "SiftFlowDataset",
            "TestSet1.txt",
        )
    ],
    "voc": [
        _voc("trainval", "c52e279531787c972589f7e41ab4ae64"),
        _voc("test", "b6e924de25625d8de591ea690078ad9f"),
    ],
    "lfw": [
        Source(
            "lfw-funneled.tgz",
            ["https://ndownloader.figshare.com/files/5976015"],
            "sha256:b47c8422c8cded889dc5a13418c4bc2abbda121092b3533a83306f90d900100a",
            "lfw",
            "lfw_funneled",
        )
    ],
    "part labels": [
        _parts("parts_lfw_funneled_gt_images.tgz", "md5:3e7e26e801c3081d651c8c2ef3c45cfc"),
        *(_parts(f"parts_{split}.txt") for split in ("train", "validation", "test")),
    ],
}


def provide(sources: Sequence[Source], downloads: Path) -> Path:
    """The folder that holds the sources' content: under ``WRBM_DATA`` if set, else under ``downloads``."""
    given = os.environ.get("WRBM_DATA")
    root = Path(given).expanduser() if given else downloads
    for source in sources:
        if (root / source.folder / source.proof).exists():
            continue
        if given:
            raise InputError(
                f"WRBM_DATA is set, but {root / source.folder / source.proof} is missing. Unpack "
                f"{source.file} ({source.urls[0]}) so that it exists, or unset WRBM_DATA to download it."
            )
        _unpack(source, _fetch(source, root / "archives"), root / source.folder)
    return root / sources[0].folder


def _fetch(source: Source, folder: Path) -> Path:
    path = folder / source.file
    if path.exists():  # Perhaps put there by hand, so it is never overwritten.
        algorithm, _, expected = (source.checksum or "").partition(":")
        if expected and pooch.file_hash(str(path), algorithm) != expected:
            raise _advice(source, path, f"{path} does not have the checksum {source.checksum}.")
        return path
    failures = []
    for url in source.urls:
        try:
            downloader = pooch.HTTPDownloader(progressbar=True, timeout=30)
            return Path(pooch.retrieve(url, source.checksum, source.file, folder, downloader=downloader))
        except (OSError, ValueError) as error:
            failures.append(f"  {url}: {error}")
    raise _advice(source, path, "\n".join([f"{source.file} could not be downloaded.", *failures]))


def _unpack(source: Source, archive: Path, target: Path) -> None:
    """Unpack out of sight and move ``proof`` last, so that a half-done job never looks finished."""
    with tempfile.TemporaryDirectory(dir=archive.parent) as name:
        scratch = Path(name)
        try:
            if archive.suffix == ".txt":
                shutil.copy(archive, scratch)
            elif archive.suffix == ".zip":
                shutil.unpack_archive(archive, scratch)
            else:
                _untar(archive, scratch)
        except (shutil.ReadError, tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise _advice(source, archive, f"{archive} is broken or unsafe: {error}") from None
        proof = next(scratch.rglob(source.proof), None)
        if proof is None:
            raise _advice(source, archive, f"{archive} does not hold {source.proof}.")
        ready, final = proof.rename(scratch / ".proof"), target / source.proof
        top = proof.parents[source.proof.count("/")]
        shutil.copytree(
            top, target, dirs_exist_ok=True, copy_function=shutil.move, ignore=shutil.ignore_patterns(".*")
        )
        ready.rename(final)


def _untar(archive: Path, folder: Path) -> None:
    """Only plain files, and only inside the folder. ``filter="data"`` would need Python 3.11.4."""
    with tarfile.open(archive) as tar:
        for member in tar:
            path = (folder / member.name).resolve()
            if not path.is_relative_to(folder.resolve()) or not (member.isfile() or member.isdir()):
                raise tarfile.TarError(f"{member.name} is not a plain file inside it")
            if content := tar.extractfile(member):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read())


def _advice(source: Source, path: Path, problem: str) -> InputError:
    return InputError(
        f"{problem}\nPut a whole copy of {source.file} at {path} and run again, or set WRBM_DATA to "
        f"a folder that holds {source.folder}/{source.proof}."
    )
