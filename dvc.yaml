# Each stage runs one notebook, and depends on the folders of the models that it trains.
# Outputs are `plain` files, which DVC does not cache: results are in git.
# Readers of files reach a stage through the fingerprint in its dataset's metrics. docs/pipeline.md has the rest.
stages:
  data:
    foreach: ${datasets}
    do:
      cmd: python -m wrbmlib.pipeline 01_data ${item}
      deps: [notebooks/01_data.ipynb,
        wrbmlib/datasets, wrbmlib/files, wrbmlib/pipeline/show]
      outs: ["reports/notebooks/01_data-${item}.ipynb": &plain {cache: false}]
      metrics: ["reports/metrics/data-${item}.json": *plain]
      plots: ["reports/figures/data-${item}": *plain]

  # The 2015 paper
  features:
    foreach: ${datasets}
    do:
      cmd: python -m wrbmlib.pipeline 02_features ${item}
      params: [scoring.split, paper.features]
      deps: [notebooks/02_features.ipynb, "reports/metrics/data-${item}.json",
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/scores.py, wrbmlib/pipeline/show]
      outs: ["reports/notebooks/02_features-${item}.ipynb": *plain]
      metrics: ["reports/metrics/features-${item}.json": *plain]
      plots: ["reports/figures/features-${item}": *plain]

  training:
    foreach: ${datasets}
    do:
      cmd: python -m wrbmlib.pipeline 03_training ${item}
      params: [scoring, paper]
      deps: [notebooks/03_training.ipynb, "reports/metrics/data-${item}.json",
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/segmenters, wrbmlib/scores.py, wrbmlib/pipeline/show]
      outs: ["reports/notebooks/03_training-${item}.ipynb": *plain]
      metrics: ["reports/metrics/training-${item}.json": *plain]
      plots: ["reports/figures/training-${item}": *plain]

  evaluation:
    foreach: ${datasets}
    do:
      cmd: python -m wrbmlib.pipeline 04_evaluation ${item}
      params: [scoring, paper]
      deps: [notebooks/04_evaluation.ipynb, "reports/metrics/data-${item}.json",
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/segmenters, wrbmlib/scores.py, wrbmlib/pipeline/show]
      outs: ["reports/notebooks/04_evaluation-${item}.ipynb": *plain]
      metrics: ["reports/metrics/evaluation-${item}.json": *plain]
      plots: ["reports/figures/evaluation-${item}": *plain]

  ablation:
    foreach: ${datasets}
    do:
      cmd: python -m wrbmlib.pipeline 05_ablation ${item}
      params: [scoring, paper]
      deps: [notebooks/05_ablation.ipynb, "reports/metrics/data-${item}.json",
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/segmenters, wrbmlib/scores.py, wrbmlib/pipeline/show]
      outs: ["reports/notebooks/05_ablation-${item}.ipynb": *plain]
      metrics: ["reports/metrics/ablation-${item}.json": *plain]
      plots: ["reports/figures/ablation-${item}": *plain]

  fair:
    foreach: [lmo]
    do:
      cmd: python -m wrbmlib.pipeline 06_fair ${item}
      params: [paper, fair]
      deps: [notebooks/06_fair.ipynb, "reports/metrics/data-${item}.json",
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/scores.py, wrbmlib/pipeline/show]
      outs: ["reports/notebooks/06_fair-${item}.ipynb": *plain]
      metrics: ["reports/metrics/fair-${item}.json": *plain]
      plots: ["reports/figures/fair-${item}": *plain]

  # Our model
  default:
    foreach: ${datasets}
    do:
      cmd: python -m wrbmlib.pipeline 10_default ${item}
      params: [scoring, default]
      deps: [notebooks/10_default.ipynb, "reports/metrics/data-${item}.json",
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py,
        wrbmlib/pipeline/show]
      outs: ["reports/notebooks/10_default-${item}.ipynb": *plain]
      metrics: ["reports/metrics/default-${item}.json": *plain]
      plots: ["reports/figures/default-${item}": *plain]

  steps:
    foreach: [lmo, voc, steel, coffee, dubai, clothing]
    do:
      cmd: python -m wrbmlib.pipeline 11_steps ${item}
      params: [scoring, default, control]
      deps: [notebooks/11_steps.ipynb, wrbmlib/datasets, wrbmlib/files,
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py,
        wrbmlib/pipeline/show]
      outs: ["reports/notebooks/11_steps-${item}.ipynb": *plain]
      metrics: ["reports/metrics/steps-${item}.json": *plain]
      plots: ["reports/figures/steps-${item}": *plain]

  noise:
    foreach: [lmo]
    do:
      cmd: python -m wrbmlib.pipeline 12_noise ${item}
      params: [scoring.split, paper, default, noise]
      deps: [notebooks/12_noise.ipynb, "reports/metrics/data-${item}.json",
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/default, wrbmlib/datasets/noise.py, wrbmlib/scores.py,
        wrbmlib/pipeline/show]
      outs: ["reports/notebooks/12_noise-${item}.ipynb": *plain]
      metrics: ["reports/metrics/noise-${item}.json": *plain]
      plots: ["reports/figures/noise-${item}": *plain]

  audit:
    foreach: [lmo]
    do:
      cmd: python -m wrbmlib.pipeline 13_audit ${item}
      params: [scoring.split, default, audit]
      deps: [notebooks/13_audit.ipynb, "reports/metrics/data-${item}.json",
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/default, wrbmlib/datasets/noise.py, wrbmlib/pipeline/show]
      outs: ["reports/notebooks/13_audit-${item}.ipynb": *plain]
      metrics: ["reports/metrics/audit-${item}.json": *plain]
      plots: ["reports/figures/audit-${item}": *plain]

  labels:
    foreach: ${labels.datasets}
    do:
      cmd: python -m wrbmlib.pipeline 14_labels ${item}
      params: [scoring, default, labels]
      deps: [notebooks/14_labels.ipynb, wrbmlib/datasets, wrbmlib/files,
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py,
        wrbmlib/pipeline/show]
      outs: ["reports/notebooks/14_labels-${item}.ipynb": *plain]
      metrics: ["reports/metrics/labels-${item}.json": *plain]
      plots: ["reports/figures/labels-${item}": *plain]

  cues:
    cmd: python -m wrbmlib.pipeline 15_cues
    params: [default, cues]
    deps: [notebooks/15_cues.ipynb, wrbmlib/datasets, wrbmlib/files,
      wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/masked, wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py,
      wrbmlib/pipeline/show]
    outs: [reports/notebooks/15_cues.ipynb: *plain]
    metrics: [reports/metrics/cues.json: *plain]
    plots: [reports/figures/cues: *plain]

  doubt:
    foreach: ${doubt.datasets}
    do:
      cmd: python -m wrbmlib.pipeline 16_doubt ${item}
      params: [scoring, default, doubt]
      deps: [notebooks/16_doubt.ipynb, wrbmlib/datasets, wrbmlib/files,
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/masked, wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py,
        wrbmlib/pipeline/show]
      outs: ["reports/notebooks/16_doubt-${item}.ipynb": *plain]
      metrics: ["reports/metrics/doubt-${item}.json": *plain]
      plots: ["reports/figures/doubt-${item}": *plain]

  review:
    foreach: ${review.datasets}
    do:
      cmd: python -m wrbmlib.pipeline 17_review ${item}
      params: [scoring, default, review]
      deps: [notebooks/17_review.ipynb, wrbmlib/datasets, wrbmlib/files, wrbmlib/review,
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/masked, wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py,
        wrbmlib/pipeline/show]
      outs: ["reports/notebooks/17_review-${item}.ipynb": *plain]
      metrics: ["reports/metrics/review-${item}.json": *plain]
      plots: ["reports/figures/review-${item}": *plain]

  # The 2011 paper
  masked_toys:
    cmd: python -m wrbmlib.pipeline 20_masked_toys
    params: [masked_toys]
    deps: [notebooks/20_masked_toys.ipynb, reports/metrics/data-voc.json, wrbmlib/pipeline/rivals.py,
      wrbmlib/rbm, wrbmlib/masked, wrbmlib/datasets/toys.py, wrbmlib/scores.py, wrbmlib/pipeline/show]
    outs: [reports/notebooks/20_masked_toys.ipynb: *plain]
    metrics: [reports/metrics/masked_toys.json: *plain]
    plots: [reports/figures/masked_toys: *plain]

  masked_recognition:
    cmd: python -m wrbmlib.pipeline 21_masked_recognition
    params: [masked_toys, masked_recognition]
    deps: [notebooks/21_masked_recognition.ipynb, reports/metrics/data-voc.json,
      wrbmlib/rbm, wrbmlib/masked, wrbmlib/datasets/toys.py, wrbmlib/scores.py, wrbmlib/pipeline/show]
    outs: [reports/notebooks/21_masked_recognition.ipynb: *plain]
    metrics: [reports/metrics/masked_recognition.json: *plain]
    plots: [reports/figures/masked_recognition: *plain]

  masked_occlusion:
    cmd: python -m wrbmlib.pipeline 22_masked_occlusion
    params: [masked_toys]
    deps: [notebooks/22_masked_occlusion.ipynb, reports/metrics/data-voc.json,
      wrbmlib/rbm, wrbmlib/masked, wrbmlib/datasets/toys.py, wrbmlib/scores.py, wrbmlib/pipeline/show]
    outs: [reports/notebooks/22_masked_occlusion.ipynb: *plain]
    metrics: [reports/metrics/masked_occlusion.json: *plain]
    plots: [reports/figures/masked_occlusion: *plain]

  masked_faces:
    cmd: python -m wrbmlib.pipeline 23_masked_faces
    params: [masked_faces]
    deps: [notebooks/23_masked_faces.ipynb, reports/metrics/data-voc.json, wrbmlib/pipeline/rivals.py,
      wrbmlib/rbm, wrbmlib/masked, wrbmlib/datasets/toys.py, wrbmlib/datasets/faces.py, wrbmlib/scores.py,
      wrbmlib/pipeline/show]
    outs: [reports/notebooks/23_masked_faces.ipynb: *plain]
    metrics: [reports/metrics/masked_faces.json: *plain]
    plots: [reports/figures/masked_faces: *plain]

  masked_matching:
    cmd: python -m wrbmlib.pipeline 24_masked_matching
    params: [masked_faces, masked_matching]
    deps: [notebooks/24_masked_matching.ipynb, reports/metrics/data-voc.json,
      wrbmlib/rbm, wrbmlib/masked, wrbmlib/datasets/toys.py, wrbmlib/datasets/faces.py, wrbmlib/scores.py,
      wrbmlib/pipeline/show]
    outs: [reports/notebooks/24_masked_matching.ipynb: *plain]
    metrics: [reports/metrics/masked_matching.json: *plain]
    plots: [reports/figures/masked_matching: *plain]

  masked_shapes:
    cmd: python -m wrbmlib.pipeline 25_masked_shapes
    params: [masked_shapes]
    deps: [notebooks/25_masked_shapes.ipynb,
      wrbmlib/rbm, wrbmlib/masked, wrbmlib/datasets/toys.py, wrbmlib/datasets/faces.py, wrbmlib/scores.py,
      wrbmlib/pipeline/show]
    outs: [reports/notebooks/25_masked_shapes.ipynb: *plain]
    metrics: [reports/metrics/masked_shapes.json: *plain]
    plots: [reports/figures/masked_shapes: *plain]

  masked_claims:
    cmd: python -m wrbmlib.pipeline 26_masked_claims
    params: [masked_toys, masked_faces, masked_claims]
    deps: [notebooks/26_masked_claims.ipynb, reports/metrics/data-voc.json,
      wrbmlib/rbm, wrbmlib/masked, wrbmlib/datasets/toys.py, wrbmlib/datasets/faces.py, wrbmlib/scores.py,
      wrbmlib/pipeline/show]
    outs: [reports/notebooks/26_masked_claims.ipynb: *plain]
    metrics: [reports/metrics/masked_claims.json: *plain]
    plots: [reports/figures/masked_claims: *plain]

  # Our model with one class
  foreground_faces:
    cmd: python -m wrbmlib.pipeline 30_foreground_faces
    params: [default, foreground_faces]
    deps: [notebooks/30_foreground_faces.ipynb, reports/metrics/data-voc.json,
      wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/masked, wrbmlib/default, wrbmlib/segmenters,
      wrbmlib/datasets/toys.py, wrbmlib/datasets/faces.py, wrbmlib/scores.py, wrbmlib/pipeline/show]
    outs: [reports/notebooks/30_foreground_faces.ipynb: *plain]
    metrics: [reports/metrics/foreground_faces.json: *plain]
    plots: [reports/figures/foreground_faces: *plain]

  foreground_objects:
    foreach: [voc]
    do:
      cmd: python -m wrbmlib.pipeline 31_foreground_objects ${item}
      params: [default, foreground_objects]
      deps: [notebooks/31_foreground_objects.ipynb, "reports/metrics/data-${item}.json",
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/masked, wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py,
        wrbmlib/pipeline/show]
      outs: ["reports/notebooks/31_foreground_objects-${item}.ipynb": *plain]
      metrics: ["reports/metrics/foreground_objects-${item}.json": *plain]
      plots: ["reports/figures/foreground_objects-${item}": *plain]

  # The tutorial, and the report
  example:
    cmd: python -m wrbmlib.datasets.plates
    deps: [wrbmlib/datasets/plates.py, wrbmlib/datasets/scenes.py]
    outs: [data/plates: *plain]

  own:
    cmd: python -m wrbmlib.pipeline 40_own
    params: [own]
    deps: [notebooks/40_own.ipynb, "${own.folder}",
      wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/masked, wrbmlib/default, wrbmlib/segmenters, wrbmlib/files, wrbmlib/review,
      wrbmlib/datasets/plates.py, wrbmlib/datasets/strokes.py, wrbmlib/evaluation.py, wrbmlib/scores.py, wrbmlib/pipeline/show]
    outs: [reports/notebooks/40_own.ipynb: *plain, data/full/own: *plain]
    metrics: [reports/metrics/own.json: *plain]
    plots: [reports/figures/own: *plain]

  report:
    cmd: python -m wrbmlib.pipeline 90_report
    deps: [notebooks/90_report.ipynb, reports/metrics/evaluation-lmo.json,
      reports/metrics/evaluation-voc.json, reports/metrics/ablation-lmo.json,
      reports/metrics/ablation-voc.json, reports/metrics/default-lmo.json, reports/metrics/default-voc.json,
      reports/metrics/steps-lmo.json, reports/metrics/steps-voc.json, reports/metrics/noise-lmo.json,
      reports/metrics/audit-lmo.json, reports/metrics/masked_toys.json,
      reports/metrics/masked_recognition.json, reports/metrics/masked_occlusion.json,
      reports/metrics/masked_faces.json, reports/metrics/masked_matching.json,
      reports/metrics/masked_shapes.json, reports/metrics/masked_claims.json, reports/metrics/fair-lmo.json,
      reports/metrics/foreground_faces.json, reports/metrics/foreground_objects-voc.json,
      reports/benchmarks.json, wrbmlib/scores.py, wrbmlib/pipeline/show]
    outs: [reports/notebooks/90_report.ipynb: *plain]
    metrics: [reports/metrics/report.json: *plain]
    plots: [reports/figures/report: *plain]
