"""Running a notebook's trials once. A result is found again by everything that it was computed from."""

import dis
import inspect
import pickle
from collections.abc import Callable, Sequence
from importlib.metadata import version
from types import CodeType
from typing import Any

import joblib
import numpy as np

from wrbmlib.files.cache import fetch, fingerprint, keep
from wrbmlib.parallel import Mapper
from wrbmlib.progress import progress

_LIBRARIES = "numba numpy opencv-python-headless pandas scikit-image scikit-learn scipy torch"


def _globals_of(code: CodeType) -> set[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return names.union(*(_globals_of(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _ingredients(work: Any) -> str:
    """A hash of a notebook's function: its source, and the notebook's values and functions that it uses."""
    found: dict[str, Any] = {}
    waiting = [work]
    for function in waiting:
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        found[inspect.getsource(function)] = function.__defaults__, function.__kwdefaults__, cells
        for name in _globals_of(function.__code__) & function.__globals__.keys():
            value = function.__globals__[name]
            if inspect.isfunction(value) and value.__globals__ is work.__globals__:
                waiting += [value] * (value not in waiting)
            else:
                found[name] = value.__name__ if inspect.ismodule(value) else value
    return joblib.hash(found)


def run_trials(work: Callable[[Any], Any], tasks: Sequence[Any], code: str, mapper: Mapper) -> list[Any]:
    """``work(task)`` for each task that the cache lacks. ``code`` is a hash of the source that it calls."""
    recipe = code, _ingredients(work), list(map(version, _LIBRARIES.split()))
    keys = [fingerprint(recipe, joblib.hash(task)) for task in tasks]
    done = {key: pickle.loads(entry["pickle"].data) for key in keys if (entry := fetch(key))}
    if to_do := {key: task for key, task in zip(keys, tasks, strict=True) if key not in done}:
        results = progress(mapper(work, list(to_do.values())), "Trials", len(to_do))
        for key, result in zip(to_do, results, strict=True):
            done[key] = result
            keep(key, {"pickle": np.frombuffer(pickle.dumps(result), np.uint8)})
    return [done[key] for key in keys]
