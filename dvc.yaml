# Each stage runs one notebook. Nothing goes into DVC's cache: results are in git, and the rest is rebuilt.
# Downloads and features live outside these outputs, which DVC deletes before a stage runs.
stages:
  data:
    foreach: [lmo, voc]
    do:
      cmd: python -m wrbmlib.pipeline 01_data ${item}
      deps: [notebooks/01_data.ipynb, wrbmlib/base.py, wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py,
        wrbmlib/datasets/scenes.py, wrbmlib/files/masks.py, wrbmlib/files/photos.py, wrbmlib/plots.py,
        wrbmlib/stage.py]
      outs:
        - reports/notebooks/01_data-${item}.ipynb: {cache: false}
      metrics: ["reports/metrics/data-${item}.json": {cache: false}]
      plots: ["reports/figures/data-${item}": {cache: false}]

  features:
    foreach: [lmo, voc]
    do:
      cmd: python -m wrbmlib.pipeline 02_features ${item}
      params: [scoring.split, paper.features, paper.components, paper.whitening, paper.graph_components,
        paper.objectness, paper.grabcut]
      deps: [notebooks/02_features.ipynb, "reports/metrics/data-${item}.json", wrbmlib/base.py,
        wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py, wrbmlib/datasets/scenes.py,
        wrbmlib/experiments/bench.py, wrbmlib/experiments/scoring.py, wrbmlib/features/grabcut.py,
        wrbmlib/features/superpixels.py, wrbmlib/features/words.py, wrbmlib/files/masks.py,
        wrbmlib/files/photos.py, wrbmlib/models/audit.py, wrbmlib/models/beta.py, wrbmlib/models/graph.py,
        wrbmlib/models/learner.py, wrbmlib/models/machine.py, wrbmlib/models/supervision.py,
        wrbmlib/models/units.py, wrbmlib/models/whitening.py, wrbmlib/models/wrbm.py, wrbmlib/plots.py,
        wrbmlib/presets/paper.py, wrbmlib/presets/preset.py, wrbmlib/scores.py, wrbmlib/stage.py]
      outs:
        - reports/notebooks/02_features-${item}.ipynb: {cache: false}
        - data/full/features-${item}: {cache: false}
      metrics: ["reports/metrics/features-${item}.json": {cache: false}]
      plots: ["reports/figures/features-${item}": {cache: false}]

  training:
    foreach: [lmo, voc]
    do:
      cmd: python -m wrbmlib.pipeline 03_training ${item}
      params: [scoring.seeds, paper.model]
      deps: [notebooks/03_training.ipynb, "data/full/features-${item}", wrbmlib/base.py,
        wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py, wrbmlib/datasets/scenes.py,
        wrbmlib/experiments/bench.py, wrbmlib/experiments/scoring.py, wrbmlib/features/grabcut.py,
        wrbmlib/features/superpixels.py, wrbmlib/features/words.py, wrbmlib/files/masks.py,
        wrbmlib/files/photos.py, wrbmlib/models/audit.py, wrbmlib/models/beta.py, wrbmlib/models/graph.py,
        wrbmlib/models/learner.py, wrbmlib/models/machine.py, wrbmlib/models/supervision.py,
        wrbmlib/models/units.py, wrbmlib/models/whitening.py, wrbmlib/models/wrbm.py, wrbmlib/plots.py,
        wrbmlib/presets/paper.py, wrbmlib/presets/preset.py, wrbmlib/scores.py, wrbmlib/stage.py]
      outs:
        - reports/notebooks/03_training-${item}.ipynb: {cache: false}
        - data/full/training-${item}: {cache: false}
      metrics: ["reports/metrics/training-${item}.json": {cache: false}]
      plots: ["reports/figures/training-${item}": {cache: false}]

  evaluation:
    foreach: [lmo, voc]
    do:
      cmd: python -m wrbmlib.pipeline 04_evaluation ${item}
      deps: [notebooks/04_evaluation.ipynb, "data/full/features-${item}", "data/full/training-${item}",
        wrbmlib/base.py, wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py, wrbmlib/datasets/scenes.py,
        wrbmlib/experiments/ablation.py, wrbmlib/experiments/bench.py, wrbmlib/features/grabcut.py,
        wrbmlib/features/superpixels.py, wrbmlib/features/words.py, wrbmlib/files/masks.py,
        wrbmlib/files/photos.py, wrbmlib/models/audit.py, wrbmlib/models/beta.py, wrbmlib/models/graph.py,
        wrbmlib/models/learner.py, wrbmlib/models/machine.py, wrbmlib/models/supervision.py,
        wrbmlib/models/units.py, wrbmlib/models/whitening.py, wrbmlib/models/wrbm.py, wrbmlib/plots.py,
        wrbmlib/presets/paper.py, wrbmlib/presets/preset.py, wrbmlib/scores.py, wrbmlib/stage.py]
      outs:
        - reports/notebooks/04_evaluation-${item}.ipynb: {cache: false}
      metrics: ["reports/metrics/evaluation-${item}.json": {cache: false}]
      plots: ["reports/figures/evaluation-${item}": {cache: false}]

  ablation:
    foreach: [lmo, voc]
    do:
      cmd: python -m wrbmlib.pipeline 05_ablation ${item}
      params: [scoring.seeds, paper.model]
      deps: [notebooks/05_ablation.ipynb, "data/full/features-${item}", wrbmlib/base.py,
        wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py, wrbmlib/datasets/scenes.py,
        wrbmlib/experiments/ablation.py, wrbmlib/experiments/bench.py, wrbmlib/experiments/scoring.py,
        wrbmlib/features/grabcut.py, wrbmlib/features/superpixels.py, wrbmlib/features/words.py,
        wrbmlib/files/masks.py, wrbmlib/files/photos.py, wrbmlib/models/audit.py, wrbmlib/models/beta.py,
        wrbmlib/models/graph.py, wrbmlib/models/learner.py, wrbmlib/models/machine.py,
        wrbmlib/models/supervision.py, wrbmlib/models/units.py, wrbmlib/models/whitening.py,
        wrbmlib/models/wrbm.py, wrbmlib/plots.py, wrbmlib/presets/paper.py, wrbmlib/presets/preset.py,
        wrbmlib/scores.py, wrbmlib/stage.py]
      outs:
        - reports/notebooks/05_ablation-${item}.ipynb: {cache: false}
      metrics: ["reports/metrics/ablation-${item}.json": {cache: false}]
      plots: ["reports/figures/ablation-${item}": {cache: false}]

  default:
    foreach: [lmo, voc]
    do:
      cmd: python -m wrbmlib.pipeline 10_default ${item}
      params: [scoring, default]
      deps: [notebooks/10_default.ipynb, "reports/metrics/data-${item}.json", wrbmlib/base.py,
        wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py, wrbmlib/datasets/scenes.py,
        wrbmlib/experiments/bench.py, wrbmlib/experiments/scoring.py, wrbmlib/features/backbone.py,
        wrbmlib/features/grouping.py, wrbmlib/features/superpixels.py, wrbmlib/features/upsample.py,
        wrbmlib/files/masks.py, wrbmlib/files/photos.py, wrbmlib/models/audit.py, wrbmlib/models/beta.py,
        wrbmlib/models/gated.py, wrbmlib/models/graph.py, wrbmlib/models/learner.py, wrbmlib/models/machine.py,
        wrbmlib/models/mixture.py, wrbmlib/models/units.py, wrbmlib/models/whitening.py, wrbmlib/plots.py,
        wrbmlib/presets/default.py, wrbmlib/presets/patches.py, wrbmlib/presets/preset.py, wrbmlib/scores.py,
        wrbmlib/stage.py]
      outs:
        - reports/notebooks/10_default-${item}.ipynb: {cache: false}
        - data/full/default-${item}: {cache: false}
      metrics: ["reports/metrics/default-${item}.json": {cache: false}]
      plots: ["reports/figures/default-${item}": {cache: false}]

  steps:
    foreach: [lmo, voc]
    do:
      cmd: python -m wrbmlib.pipeline 11_steps ${item}
      params: [scoring]
      deps: [notebooks/11_steps.ipynb, "data/full/features-${item}", "data/full/training-${item}",
        "data/full/default-${item}", wrbmlib/base.py, wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py,
        wrbmlib/datasets/scenes.py, wrbmlib/experiments/bench.py, wrbmlib/experiments/scoring.py,
        wrbmlib/experiments/steps.py, wrbmlib/features/backbone.py, wrbmlib/features/grabcut.py,
        wrbmlib/features/grouping.py, wrbmlib/features/superpixels.py, wrbmlib/features/upsample.py,
        wrbmlib/features/words.py, wrbmlib/files/masks.py, wrbmlib/files/photos.py, wrbmlib/models/audit.py,
        wrbmlib/models/beta.py, wrbmlib/models/gated.py, wrbmlib/models/graph.py, wrbmlib/models/learner.py,
        wrbmlib/models/machine.py, wrbmlib/models/mixture.py, wrbmlib/models/supervision.py,
        wrbmlib/models/units.py, wrbmlib/models/whitening.py, wrbmlib/models/wrbm.py, wrbmlib/plots.py,
        wrbmlib/presets/default.py, wrbmlib/presets/paper.py, wrbmlib/presets/patches.py,
        wrbmlib/presets/preset.py, wrbmlib/scores.py, wrbmlib/stage.py]
      outs:
        - reports/notebooks/11_steps-${item}.ipynb: {cache: false}
      metrics: ["reports/metrics/steps-${item}.json": {cache: false}]
      plots: ["reports/figures/steps-${item}": {cache: false}]

  noise:
    foreach: [lmo]
    do:
      cmd: python -m wrbmlib.pipeline 12_noise ${item}
      params: [noise, paper.model]
      deps: [notebooks/12_noise.ipynb, "data/full/features-${item}", "data/full/default-${item}",
        wrbmlib/base.py, wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py, wrbmlib/datasets/scenes.py,
        wrbmlib/experiments/bench.py, wrbmlib/experiments/noise.py, wrbmlib/features/backbone.py,
        wrbmlib/features/grabcut.py, wrbmlib/features/grouping.py, wrbmlib/features/superpixels.py,
        wrbmlib/features/upsample.py, wrbmlib/features/words.py, wrbmlib/files/masks.py,
        wrbmlib/files/photos.py, wrbmlib/models/audit.py, wrbmlib/models/beta.py, wrbmlib/models/gated.py,
        wrbmlib/models/graph.py, wrbmlib/models/learner.py, wrbmlib/models/machine.py,
        wrbmlib/models/mixture.py, wrbmlib/models/supervision.py, wrbmlib/models/units.py,
        wrbmlib/models/whitening.py, wrbmlib/models/wrbm.py, wrbmlib/plots.py, wrbmlib/presets/default.py,
        wrbmlib/presets/paper.py, wrbmlib/presets/patches.py, wrbmlib/presets/preset.py, wrbmlib/scores.py,
        wrbmlib/stage.py]
      outs:
        - reports/notebooks/12_noise-${item}.ipynb: {cache: false}
      metrics: ["reports/metrics/noise-${item}.json": {cache: false}]
      plots: ["reports/figures/noise-${item}": {cache: false}]

  audit:
    foreach: [lmo]
    do:
      cmd: python -m wrbmlib.pipeline 13_audit ${item}
      params: [audit]
      deps: [notebooks/13_audit.ipynb, "data/full/default-${item}", wrbmlib/base.py,
        wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py, wrbmlib/datasets/scenes.py,
        wrbmlib/experiments/bench.py, wrbmlib/experiments/noise.py, wrbmlib/features/backbone.py,
        wrbmlib/features/grouping.py, wrbmlib/features/superpixels.py, wrbmlib/features/upsample.py,
        wrbmlib/files/masks.py, wrbmlib/files/photos.py, wrbmlib/models/audit.py, wrbmlib/models/beta.py,
        wrbmlib/models/gated.py, wrbmlib/models/graph.py, wrbmlib/models/learner.py, wrbmlib/models/machine.py,
        wrbmlib/models/mixture.py, wrbmlib/models/units.py, wrbmlib/models/whitening.py, wrbmlib/plots.py,
        wrbmlib/presets/default.py, wrbmlib/presets/patches.py, wrbmlib/presets/preset.py, wrbmlib/scores.py,
        wrbmlib/stage.py]
      outs:
        - reports/notebooks/13_audit-${item}.ipynb: {cache: false}
      metrics: ["reports/metrics/audit-${item}.json": {cache: false}]
      plots: ["reports/figures/audit-${item}": {cache: false}]

  masked_toys:
    cmd: python -m wrbmlib.pipeline 20_masked_toys
    params: [masked_toys]
    deps: [notebooks/20_masked_toys.ipynb, reports/metrics/data-voc.json, wrbmlib/base.py,
      wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py, wrbmlib/datasets/scenes.py,
      wrbmlib/datasets/toys.py, wrbmlib/experiments/crf.py, wrbmlib/experiments/masked_toys.py,
      wrbmlib/experiments/masked_training.py, wrbmlib/experiments/scoring.py, wrbmlib/files/masks.py,
      wrbmlib/files/photos.py, wrbmlib/models/beta.py, wrbmlib/models/layers.py, wrbmlib/models/learner.py,
      wrbmlib/models/machine.py, wrbmlib/models/masked.py, wrbmlib/models/plain.py, wrbmlib/models/rbm.py,
      wrbmlib/models/units.py, wrbmlib/plots.py, wrbmlib/scores.py, wrbmlib/stage.py]
    outs:
      - reports/notebooks/20_masked_toys.ipynb: {cache: false}
      - data/full/masked_toys: {cache: false}
    metrics: ["reports/metrics/masked_toys.json": {cache: false}]
    plots: ["reports/figures/masked_toys": {cache: false}]

  masked_recognition:
    cmd: python -m wrbmlib.pipeline 21_masked_recognition
    params: [masked_toys, masked_recognition]
    deps: [notebooks/21_masked_recognition.ipynb, data/full/masked_toys, wrbmlib/base.py,
      wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py, wrbmlib/datasets/scenes.py,
      wrbmlib/datasets/toys.py, wrbmlib/experiments/crf.py, wrbmlib/experiments/masked_toys.py,
      wrbmlib/experiments/masked_training.py, wrbmlib/experiments/scoring.py, wrbmlib/files/masks.py,
      wrbmlib/files/photos.py, wrbmlib/models/beta.py, wrbmlib/models/layers.py, wrbmlib/models/learner.py,
      wrbmlib/models/machine.py, wrbmlib/models/masked.py, wrbmlib/models/plain.py, wrbmlib/models/rbm.py,
      wrbmlib/models/units.py, wrbmlib/plots.py, wrbmlib/scores.py, wrbmlib/stage.py]
    outs:
      - reports/notebooks/21_masked_recognition.ipynb: {cache: false}
    metrics: ["reports/metrics/masked_recognition.json": {cache: false}]
    plots: ["reports/figures/masked_recognition": {cache: false}]

  masked_occlusion:
    cmd: python -m wrbmlib.pipeline 22_masked_occlusion
    params: [masked_toys, masked_occlusion]
    deps: [notebooks/22_masked_occlusion.ipynb, data/full/masked_toys, wrbmlib/base.py,
      wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py, wrbmlib/datasets/scenes.py,
      wrbmlib/datasets/toys.py, wrbmlib/experiments/crf.py, wrbmlib/experiments/masked_toys.py,
      wrbmlib/experiments/masked_training.py, wrbmlib/experiments/scoring.py, wrbmlib/files/masks.py,
      wrbmlib/files/photos.py, wrbmlib/models/beta.py, wrbmlib/models/layers.py, wrbmlib/models/learner.py,
      wrbmlib/models/machine.py, wrbmlib/models/masked.py, wrbmlib/models/plain.py, wrbmlib/models/rbm.py,
      wrbmlib/models/units.py, wrbmlib/plots.py, wrbmlib/scores.py, wrbmlib/stage.py]
    outs:
      - reports/notebooks/22_masked_occlusion.ipynb: {cache: false}
    metrics: ["reports/metrics/masked_occlusion.json": {cache: false}]
    plots: ["reports/figures/masked_occlusion": {cache: false}]

  masked_faces:
    cmd: python -m wrbmlib.pipeline 23_masked_faces
    params: [masked_faces]
    deps: [notebooks/23_masked_faces.ipynb, reports/metrics/data-voc.json, wrbmlib/base.py,
      wrbmlib/datasets/dataset.py, wrbmlib/datasets/faces.py, wrbmlib/datasets/public.py,
      wrbmlib/datasets/scenes.py, wrbmlib/datasets/toys.py, wrbmlib/experiments/masked_faces.py,
      wrbmlib/experiments/masked_training.py, wrbmlib/experiments/scoring.py, wrbmlib/files/masks.py,
      wrbmlib/files/photos.py, wrbmlib/models/beta.py, wrbmlib/models/layers.py, wrbmlib/models/learner.py,
      wrbmlib/models/machine.py, wrbmlib/models/masked.py, wrbmlib/models/plain.py, wrbmlib/models/rbm.py,
      wrbmlib/models/units.py, wrbmlib/plots.py, wrbmlib/stage.py]
    outs:
      - reports/notebooks/23_masked_faces.ipynb: {cache: false}
      - data/full/masked_faces: {cache: false}
    metrics: ["reports/metrics/masked_faces.json": {cache: false}]
    plots: ["reports/figures/masked_faces": {cache: false}]

  masked_matching:
    cmd: python -m wrbmlib.pipeline 24_masked_matching
    params: [masked_faces, masked_matching]
    deps: [notebooks/24_masked_matching.ipynb, data/full/masked_faces, wrbmlib/base.py,
      wrbmlib/datasets/dataset.py, wrbmlib/datasets/faces.py, wrbmlib/datasets/public.py,
      wrbmlib/datasets/scenes.py, wrbmlib/datasets/toys.py, wrbmlib/experiments/masked_faces.py,
      wrbmlib/experiments/masked_training.py, wrbmlib/experiments/scoring.py, wrbmlib/files/masks.py,
      wrbmlib/files/photos.py, wrbmlib/models/beta.py, wrbmlib/models/layers.py, wrbmlib/models/learner.py,
      wrbmlib/models/machine.py, wrbmlib/models/masked.py, wrbmlib/models/plain.py, wrbmlib/models/rbm.py,
      wrbmlib/models/units.py, wrbmlib/plots.py, wrbmlib/stage.py]
    outs:
      - reports/notebooks/24_masked_matching.ipynb: {cache: false}
    metrics: ["reports/metrics/masked_matching.json": {cache: false}]
    plots: ["reports/figures/masked_matching": {cache: false}]

  foreground_faces:
    cmd: python -m wrbmlib.pipeline 30_foreground_faces
    params: [foreground, foreground_faces]
    deps: [notebooks/30_foreground_faces.ipynb, reports/metrics/data-voc.json, wrbmlib/base.py,
      wrbmlib/datasets/dataset.py, wrbmlib/datasets/faces.py, wrbmlib/datasets/public.py,
      wrbmlib/datasets/scenes.py, wrbmlib/datasets/toys.py, wrbmlib/experiments/foreground.py,
      wrbmlib/experiments/foreground_faces.py, wrbmlib/experiments/scoring.py, wrbmlib/features/backbone.py,
      wrbmlib/features/grouping.py, wrbmlib/features/superpixels.py, wrbmlib/features/upsample.py,
      wrbmlib/files/masks.py, wrbmlib/files/photos.py, wrbmlib/models/anchors.py, wrbmlib/models/beta.py,
      wrbmlib/models/gated.py, wrbmlib/models/layers.py, wrbmlib/models/learner.py, wrbmlib/models/machine.py,
      wrbmlib/models/mixture.py, wrbmlib/models/patchwise.py, wrbmlib/models/units.py,
      wrbmlib/models/windows.py, wrbmlib/plots.py, wrbmlib/presets/layers.py, wrbmlib/stage.py]
    outs:
      - reports/notebooks/30_foreground_faces.ipynb: {cache: false}
    metrics: ["reports/metrics/foreground_faces.json": {cache: false}]
    plots: ["reports/figures/foreground_faces": {cache: false}]

  foreground_objects:
    foreach: [voc]
    do:
      cmd: python -m wrbmlib.pipeline 31_foreground_objects ${item}
      params: [foreground, foreground_objects]
      deps: [notebooks/31_foreground_objects.ipynb, reports/metrics/data-voc.json, wrbmlib/base.py,
        wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py, wrbmlib/datasets/scenes.py,
        wrbmlib/experiments/foreground.py, wrbmlib/experiments/foreground_objects.py,
        wrbmlib/experiments/scoring.py, wrbmlib/features/backbone.py, wrbmlib/features/grouping.py,
        wrbmlib/features/superpixels.py, wrbmlib/features/upsample.py, wrbmlib/files/masks.py,
        wrbmlib/files/photos.py, wrbmlib/models/anchors.py, wrbmlib/models/beta.py, wrbmlib/models/gated.py,
        wrbmlib/models/layers.py, wrbmlib/models/learner.py, wrbmlib/models/machine.py,
        wrbmlib/models/mixture.py, wrbmlib/models/patchwise.py, wrbmlib/models/units.py,
        wrbmlib/models/windows.py, wrbmlib/plots.py, wrbmlib/presets/layers.py, wrbmlib/scores.py,
        wrbmlib/stage.py]
      outs:
        - reports/notebooks/31_foreground_objects-${item}.ipynb: {cache: false}
      metrics: ["reports/metrics/foreground_objects-${item}.json": {cache: false}]
      plots: ["reports/figures/foreground_objects-${item}": {cache: false}]

  example:
    cmd: python -m wrbmlib.experiments.own
    deps: [wrbmlib/datasets/scenes.py, wrbmlib/experiments/own.py]
    outs: [data/example: {cache: false}]

  own:
    cmd: python -m wrbmlib.pipeline 40_own
    params: [own]
    deps: [notebooks/40_own.ipynb, "${own.folder}", wrbmlib/base.py, wrbmlib/datasets/dataset.py,
      wrbmlib/datasets/public.py, wrbmlib/datasets/scenes.py, wrbmlib/datasets/toys.py, wrbmlib/evaluation.py,
      wrbmlib/experiments/own.py, wrbmlib/features/backbone.py, wrbmlib/features/grabcut.py,
      wrbmlib/features/grouping.py, wrbmlib/features/superpixels.py, wrbmlib/features/upsample.py,
      wrbmlib/features/words.py, wrbmlib/files/masks.py, wrbmlib/files/photos.py, wrbmlib/files/tags.py,
      wrbmlib/foreground.py, wrbmlib/models/anchors.py, wrbmlib/models/audit.py, wrbmlib/models/beta.py,
      wrbmlib/models/gated.py, wrbmlib/models/graph.py, wrbmlib/models/layers.py, wrbmlib/models/learner.py,
      wrbmlib/models/machine.py, wrbmlib/models/masked.py, wrbmlib/models/mixture.py,
      wrbmlib/models/patchwise.py, wrbmlib/models/plain.py, wrbmlib/models/rbm.py,
      wrbmlib/models/supervision.py, wrbmlib/models/units.py, wrbmlib/models/whitening.py,
      wrbmlib/models/windows.py, wrbmlib/models/wrbm.py, wrbmlib/photomodel.py, wrbmlib/plots.py,
      wrbmlib/presets/default.py, wrbmlib/presets/layers.py, wrbmlib/presets/paper.py,
      wrbmlib/presets/patches.py, wrbmlib/presets/pixels.py, wrbmlib/presets/preset.py, wrbmlib/scores.py,
      wrbmlib/segmenter.py, wrbmlib/stage.py]
    outs:
      - reports/notebooks/40_own.ipynb: {cache: false}
      - data/full/own: {cache: false}
    metrics: ["reports/metrics/own.json": {cache: false}]
    plots: ["reports/figures/own": {cache: false}]

  report:
    cmd: python -m wrbmlib.pipeline 90_report
    deps: [notebooks/90_report.ipynb, reports/metrics/evaluation-lmo.json, reports/metrics/evaluation-voc.json,
      reports/metrics/ablation-lmo.json, reports/metrics/ablation-voc.json, reports/metrics/default-lmo.json,
      reports/metrics/default-voc.json, reports/metrics/steps-lmo.json, reports/metrics/steps-voc.json,
      reports/metrics/noise-lmo.json, reports/metrics/audit-lmo.json, reports/metrics/masked_toys.json,
      reports/metrics/masked_recognition.json, reports/metrics/masked_occlusion.json,
      reports/metrics/masked_faces.json, reports/metrics/masked_matching.json,
      reports/metrics/foreground_faces.json, reports/metrics/foreground_objects-voc.json,
      reports/benchmarks.json, wrbmlib/base.py, wrbmlib/datasets/dataset.py, wrbmlib/datasets/public.py,
      wrbmlib/datasets/scenes.py, wrbmlib/files/masks.py, wrbmlib/files/photos.py, wrbmlib/plots.py,
      wrbmlib/scores.py, wrbmlib/stage.py]
    outs:
      - reports/notebooks/90_report.ipynb: {cache: false}
    metrics: ["reports/metrics/report.json": {cache: false}]
    plots: ["reports/figures/report": {cache: false}]
