"""How a dataset gets onto this disk."""

import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pooch

from wrbmlib.errors import Unavailable

Convert = Callable[[Path, Path], None]
"""Fills the second folder, in the layout that the reader knows, from the first."""


class Source(NamedTuple):
    """One file to fetch, from the first of its ``urls`` that answers.

    Once it is unpacked into ``folder``, the path ``proof`` exists there.
    convert: for an archive with another layout. It is given the archive's one top folder.
    mirror: another file with the same content, for when this one cannot be had.
    """

    file: str
    urls: Sequence[str]
    checksum: str | None
    folder: str
    proof: str
    convert: Convert | None = None
    mirror: Source | None = None


def from_github(repository: str, commit: str, folder: str, proof: str, convert: Convert) -> Source:
    """A repository at one commit. That pins the content; GitHub promises no checksum of the archive."""
    url = f"https://github.com/{repository}/archive/{commit}.tar.gz"
    return Source(f"{repository.partition('/')[2]}-{commit}.tar.gz", [url], None, folder, proof, convert)


def provide(sources: Sequence[Source], downloads: Path) -> Path:
    """The folder that holds the sources' content: under ``WRBM_DATA`` if set, else under ``downloads``."""
    given = os.environ.get("WRBM_DATA")
    root = Path(given).expanduser() if given else downloads
    for source in sources:
        if (proof := root / source.folder / source.proof).exists():
            continue
        if given:
            raise Unavailable(
                f"WRBM_DATA is set, but {proof} is missing. Put it there, or unset WRBM_DATA to download it."
            )
        _obtain(source, root)
    return root / sources[0].folder


def _obtain(source: Source, root: Path) -> None:
    try:
        _unpack(source, _fetch(source, root / "archives"), root / source.folder)
    except Unavailable as error:
        if not source.mirror:
            raise
        try:
            _obtain(source.mirror, root)
        except Unavailable as second:
            raise Unavailable(f"{error}\nIts mirror failed too. {second}") from None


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
                shutil.unpack_archive(archive, scratch, "tar", filter="data")
        except (shutil.ReadError, tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise _advice(source, archive, f"{archive} is broken or unsafe: {error}") from None
        if source.convert:
            try:
                source.convert(next(scratch.iterdir()), scratch := scratch / "converted")
            except (OSError, LookupError, ValueError, StopIteration) as error:
                raise _advice(
                    source, archive, f"{archive} does not have the expected layout: {error}"
                ) from None
        proof = next(scratch.rglob(source.proof), None)
        if proof is None:
            raise _advice(source, archive, f"{archive} does not hold {source.proof}.")
        ready, final = proof.rename(scratch / ".proof"), target / source.proof
        top = proof.parents[source.proof.count("/")]
        shutil.copytree(
            top, target, dirs_exist_ok=True, copy_function=shutil.move, ignore=shutil.ignore_patterns(".*")
        )
        ready.rename(final)


def _advice(source: Source, path: Path, problem: str) -> Unavailable:
    return Unavailable(
        f"{problem}\nPut a whole copy of {source.file} at {path} and run again, or set WRBM_DATA to "
        f"a folder that holds {source.folder}/{source.proof}."
    )
