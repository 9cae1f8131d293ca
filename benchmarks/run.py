"""Runs us and each peer side by side: ``python benchmarks/run.py [NAME ...]``, on an otherwise idle machine.

A run of all of them writes ``reports/benchmarks.json``, which the report shows.
"""

import json
import sys
from importlib import import_module

import pandas as pd
import torch

from wrbmlib.default.arithmetic import Arithmetic
from wrbmlib.pipeline.places import project_root

NAMES = ["rbm_fit", "bag_of_words", "graph", "gibbs_sweep", "photo_to_mask", "release"]

if __name__ == "__main__":
    table = pd.DataFrame([row for name in sys.argv[1:] or NAMES for row in import_module(name).run()])
    print(table.to_string(index=False, float_format="%.3g"))
    if not sys.argv[1:]:
        cpu = torch.cpu.get_capabilities().get("cpu_name")
        machine = {
            "cpu": cpu,
            "threads": torch.get_num_threads(),
            "bfloat16": Arithmetic.fastest(torch.device("cpu")).bfloat16,
        }
        results = {
            "machine": machine,
            "rows": json.loads(table.to_json(orient="records", double_precision=5)),
        }
        (project_root() / "reports/benchmarks.json").write_text(json.dumps(results, indent=1) + "\n")
