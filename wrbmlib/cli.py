"""The ``wrbm`` command. Models are imported only once a command needs them, so ``--help`` answers at once."""

import argparse
import gc
import io
import json
import logging
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryFile
from typing import Any

from wrbmlib.errors import DivergenceError, InputError

_SPREADSHEET_ROWS = 1_000_000


def _check_output(path: Path) -> None:
    """Fail before training, not after it."""
    if path.is_dir() or path.suffix != ".safetensors":
        raise InputError(f"{path} is not a model file's name; name a file that ends in .safetensors.")
    path.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=path.parent).close()


def _imported(name: str) -> Any:
    """Importing torch makes many objects that last; searching them for garbage would take a second."""
    gc.disable()
    try:
        return resolve_name(f"wrbmlib.{name}")
    finally:
        gc.freeze()
        gc.enable()


def _shared(args: argparse.Namespace) -> dict[str, Any]:
    return {
        "preset": args.preset,
        "backbone": args.backbone,
        "random_state": args.seed,
        "device": args.device,
    }


def _mapper(args: argparse.Namespace) -> Any:
    if not args.scheduler:
        return None
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask. In wrbmlib's checkout, run: pip install '.[cluster]'")
    from wrbmlib.cluster import Cluster

    return Cluster(args.scheduler).map


def _train(args: argparse.Namespace) -> None:
    _check_output(args.out)
    model = _imported("Segmenter")(
        background=not args.no_background, tag_separator=args.tag_separator, **_shared(args)
    )
    model.fit(args.photos, args.tags, _mapper(args), masks=args.masks).save(args.out)
    print(f"Saved {args.out}, with {len(model.classes_)} classes: {', '.join(model.classes_)}")
    if len(report := model.tag_report_):
        _write_report(report, args.out.with_suffix(".tag-report.csv"))
    _print_quality(model)


def _write_report(report: Any, usual: Path) -> None:
    from wrbmlib.files.tables import write_table

    path = write_table(usual, report.head(_SPREADSHEET_ROWS))
    if path != usual:
        print(f"{usual} is of an earlier model. It may hold your edits, so it is kept.")
    likely = report[report.probability > 0.5]
    print(f"{len(likely)} tags look wrong or missing. All are ranked in {path}")
    if len(likely):
        print(likely.head(10).to_string(index=False, float_format="%.2f"))


def _print_quality(model: Any) -> None:
    from wrbmlib.segmenters.advice import verdict

    if model.preset == "default":
        print(verdict(model.quality_))


def _train_foreground(args: argparse.Namespace) -> None:
    for path in filter(None, (args.out, args.save_background)):
        _check_output(path)
    if any(
        path and path.resolve() == args.out.resolve() for path in (args.save_background, args.backgrounds)
    ):
        raise InputError(f"{args.out} cannot hold both the model and its background; name two files.")
    if args.save_background and not args.backgrounds:
        raise InputError("--save-background needs --backgrounds.")
    model = _imported("ForegroundSegmenter")(size=args.size, occlusion=args.occlusion, **_shared(args))
    model.fit(args.photos, args.backgrounds, args.masks, _mapper(args)).save(args.out)
    if args.save_background:
        model.save_background(args.save_background)
    print(f"Saved {args.out}")
    _print_quality(model)


def _segment(args: argparse.Namespace) -> None:
    kind = _imported("files.modelfile:read_model")(args.model, "tag", "foreground")[0]["kind"]
    model = _imported("Segmenter" if kind == "tag" else "ForegroundSegmenter").load(
        args.model, args.backbone, args.device
    )
    if args.backgrounds:
        if kind == "tag":
            raise InputError(f"--backgrounds is for foreground models, and {args.model} was trained on tags.")
        model.set_background(args.backgrounds, without=args.photos)
    if args.tag_separator and kind == "tag":
        model.set_params(tag_separator=args.tag_separator)
    model.segment(args.photos, args.out, args.tags, args.cutouts, args.tiles, args.export, _mapper(args))


def _evaluate(args: argparse.Namespace) -> None:
    result = _imported("evaluation:evaluate")(args.dir, args.true_masks)
    tables = {"scores": result.scores.T.to_dict(), "per_class": result.per_class.T.to_dict()}
    print(json.dumps(result._asdict() | tables, indent=1) if args.json else result)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("wrbm", description="Segmentation masks without anyone drawing masks.")
    parser.add_argument("--version", action="version", version=version("wrbmlib"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[argparse.Namespace], None], text: str) -> Callable[..., Any]:
        sub = commands.add_parser(name, help=text, description=text)
        sub.set_defaults(run=run)
        return sub.add_argument

    train = command("train", _train, "learn to label every pixel from photos and their tags or strokes")
    train("photos", type=Path, metavar="PHOTOS", help="a folder of photos")
    train(
        "--tags", type=Path, metavar="FILE", help="CSV or JSON (default: a file in PHOTOS, or its subfolders)"
    )
    train("--masks", type=Path, metavar="DIR", help="masks or strokes on some photos; 255 is unlabelled")
    train("--no-background", action="store_true", help="the tags cover everything in each photo")

    fore = command("train-foreground", _train_foreground, "learn to cut out one kind of object")
    fore("photos", type=Path, metavar="PHOTOS", help="a folder of photos of the object")
    backgrounds = "a folder of photos without the object, or a file from --save-background"
    fore("--backgrounds", type=Path, metavar="DIR", help=f"{backgrounds}; the paper preset needs it")
    fore("--masks", type=Path, metavar="DIR", help="masks of some of the photos; non-zero is foreground")
    fore("--size", type=int, metavar="N", help="the side, in pixels, at which the model sees a photo")
    fore("--occlusion", action="store_true", help="add a layer in front, and write completed shapes too")
    fore("--save-background", type=Path, metavar="FILE", help="also save the background model, for reuse")

    segment = command("segment", _segment, "write masks of photos with either kind of model")
    segment("model", type=Path, metavar="MODEL", help="a file from train or train-foreground")
    segment("photos", type=Path, metavar="PHOTOS", help="a folder of photos, or one photo")
    segment("--out", type=Path, required=True, metavar="DIR", help="for masks/, classes.txt and index.html")
    segment("--tags", type=Path, metavar="FILE", help="label each photo only with its own tags")
    segment("--tiles", action="store_true", help="see large pictures in pieces of the training photos' size")
    segment("--cutouts", action="store_true", help="also write the photos with a transparent background")
    segment(
        "--export", action="append", choices=["coco", "yolo", "cvat"], help="for other tools; may be repeated"
    )
    segment("--backgrounds", type=Path, metavar="DIR", help=f"replace a foreground model's: {backgrounds}")

    for add in (train, fore):
        add("--out", type=Path, required=True, metavar="MODEL", help="the .safetensors file to write")
        add("--preset", choices=["default", "paper"], default="default", help="paper needs no download")
        add("--seed", type=int, default=0, help="the same seed gives the same model (default: 0)")
    for add in (train, segment):
        add("--tag-separator", metavar="TEXT", help='what stands between tags in a cell, such as " "')
    for add in (train, fore, segment):
        add("--backbone", metavar="DIR", help="a folder, or a hub name, to take DINOv2 from")
        add("--device", help="cpu, cuda, cuda:1, ... (default: a CUDA GPU if there is one)")
        add("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers share the photos")

    score = command("evaluate", _evaluate, "score masks against true ones")
    score("dir", type=Path, metavar="DIR", help="a folder that segment wrote")
    score("true_masks", type=Path, metavar="TRUE_MASKS", help="masks and their class list")
    score("--json", action="store_true", help="print the scores as JSON")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Tags may be in a script that the terminal lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("wrbmlib").setLevel(logging.INFO)
    try:
        args.run(args)
    except (InputError, DivergenceError, OSError) as error:
        print(f"wrbm: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("wrbm: interrupted. Finished features are kept for the next run.", file=sys.stderr)
        return 130
    return 0
