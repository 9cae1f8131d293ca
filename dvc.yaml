# Each stage runs one notebook, and depends on the folders of the models that it trains.
# Results are in git, so DVC does not cache them. It leaves them in place until a run replaces them (`kept`).
# Git ignores the receipts, so in a fresh clone every stage runs.
# Readers of files reach a stage through the fingerprint in its dataset's metrics. docs/pipeline.md has the rest.
stages:
  data:
    foreach: ${datasets}
    do:
      cmd: python -m wrbmlib.pipeline 01_data ${item}
      deps: [notebooks/01_data.ipynb, wrbmlib/datasets, wrbmlib/files, wrbmlib/pipeline/show]
      outs:
      - reports/notebooks/01_data-${item}.ipynb: &kept {cache: false, persist: true}
      - reports/metrics/data-${item}.json: *kept
      - reports/figures/data-${item}: *kept
      - data/full/receipts/data-${item}: &local {cache: false}

  # The 2015 paper
  features:
    foreach: ${compared}
    do:
      cmd: python -m wrbmlib.pipeline 02_features ${item}
      params: [scoring.split, paper.features]
      deps: [notebooks/02_features.ipynb, "reports/metrics/data-${item}.json", wrbmlib/rbm, wrbmlib/wrbm,
        wrbmlib/scores.py, wrbmlib/pipeline/show]
      outs:
      - reports/notebooks/02_features-${item}.ipynb: *kept
      - reports/metrics/features-${item}.json: *kept
      - reports/figures/features-${item}: *kept
      - data/full/receipts/features-${item}: *local

  training:
    foreach: ${compared}
    do:
      cmd: python -m wrbmlib.pipeline 03_training ${item}
      params: [scoring, paper]
      deps: [notebooks/03_training.ipynb, "reports/metrics/data-${item}.json", wrbmlib/rbm, wrbmlib/wrbm,
        wrbmlib/segmenters, wrbmlib/scores.py, wrbmlib/pipeline/show]
      outs:
      - reports/notebooks/03_training-${item}.ipynb: *kept
      - reports/metrics/training-${item}.json: *kept
      - reports/figures/training-${item}: *kept
      - data/full/receipts/training-${item}: *local

  evaluation:
    foreach: ${compared}
    do:
      cmd: python -m wrbmlib.pipeline 04_evaluation ${item}
      params: [scoring, paper]
      deps: [notebooks/04_evaluation.ipynb, "reports/metrics/data-${item}.json", wrbmlib/rbm, wrbmlib/wrbm,
        wrbmlib/segmenters, wrbmlib/scores.py, wrbmlib/pipeline/show, wrbmlib/datasets/samples.py]
      outs:
      - reports/notebooks/04_evaluation-${item}.ipynb: *kept
      - reports/metrics/evaluation-${item}.json: *kept
      - reports/figures/evaluation-${item}: *kept
      - data/full/receipts/evaluation-${item}: *local
      metrics:
      - reports/scores/${item}-paper.json: *kept
      plots:
      - reports/plots/evaluation-${item}.csv: &bars {cache: false, persist: true, template: bar_horizontal, x: percent, y: of}

  ablation:
    foreach: ${compared}
    do:
      cmd: python -m wrbmlib.pipeline 05_ablation ${item}
      params: [scoring, paper]
      deps: [notebooks/05_ablation.ipynb, "reports/metrics/data-${item}.json", wrbmlib/rbm, wrbmlib/wrbm,
        wrbmlib/segmenters, wrbmlib/scores.py, wrbmlib/pipeline/show]
      outs:
      - reports/notebooks/05_ablation-${item}.ipynb: *kept
      - reports/metrics/ablation-${item}.json: *kept
      - reports/figures/ablation-${item}: *kept
      - data/full/receipts/ablation-${item}: *local

  fair:
    foreach: [lmo]
    do:
      cmd: python -m wrbmlib.pipeline 06_fair ${item}
      params: [paper, fair]
      deps: [notebooks/06_fair.ipynb, "reports/metrics/data-${item}.json", wrbmlib/rbm, wrbmlib/wrbm,
        wrbmlib/scores.py, wrbmlib/pipeline/show]
      outs:
      - reports/notebooks/06_fair-${item}.ipynb: *kept
      - reports/metrics/fair-${item}.json: *kept
      - reports/figures/fair-${item}: *kept
      - data/full/receipts/fair-${item}: *local

  # Our model
  default:
    foreach: ${compared}
    do:
      cmd: python -m wrbmlib.pipeline 10_default ${item}
      params: [scoring, default]
      deps: [notebooks/10_default.ipynb, "reports/metrics/data-${item}.json", wrbmlib/rbm, wrbmlib/wrbm,
        wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py, wrbmlib/pipeline/show, wrbmlib/datasets/samples.py]
      outs:
      - reports/notebooks/10_default-${item}.ipynb: *kept
      - reports/metrics/default-${item}.json: *kept
      - reports/figures/default-${item}: *kept
      - data/full/receipts/default-${item}: *local
      metrics:
      - reports/scores/${item}-default.json: *kept
      plots:
      - reports/plots/default-${item}.csv: *bars

  steps:
    foreach: ${datasets}
    do:
      cmd: python -m wrbmlib.pipeline 11_steps ${item}
      params: [scoring, default, control]
      deps: [notebooks/11_steps.ipynb, "reports/metrics/data-${item}.json", wrbmlib/rbm, wrbmlib/wrbm,
        wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py, wrbmlib/pipeline/show]
      outs:
      - reports/notebooks/11_steps-${item}.ipynb: *kept
      - reports/metrics/steps-${item}.json: *kept
      - reports/figures/steps-${item}: *kept
      - data/full/receipts/steps-${item}: *local

  noise:
    foreach: [lmo]
    do:
      cmd: python -m wrbmlib.pipeline 12_noise ${item}
      params: [scoring.split, paper, default, noise]
      deps: [notebooks/12_noise.ipynb, "reports/metrics/data-${item}.json", wrbmlib/rbm, wrbmlib/wrbm,
        wrbmlib/default, wrbmlib/datasets/noise.py, wrbmlib/scores.py, wrbmlib/pipeline/show]
      outs:
      - reports/notebooks/12_noise-${item}.ipynb: *kept
      - reports/metrics/noise-${item}.json: *kept
      - reports/figures/noise-${item}: *kept
      - data/full/receipts/noise-${item}: *local

  audit:
    foreach: [lmo]
    do:
      cmd: python -m wrbmlib.pipeline 13_audit ${item}
      params: [scoring.split, default, audit]
      deps: [notebooks/13_audit.ipynb, "reports/metrics/data-${item}.json", wrbmlib/rbm, wrbmlib/wrbm,
        wrbmlib/default, wrbmlib/datasets/noise.py, wrbmlib/pipeline/show]
      outs:
      - reports/notebooks/13_audit-${item}.ipynb: *kept
      - reports/metrics/audit-${item}.json: *kept
      - reports/figures/audit-${item}: *kept
      - data/full/receipts/audit-${item}: *local

  labels:
    foreach: ${labels.datasets}
    do:
      cmd: python -m wrbmlib.pipeline 14_labels ${item}
      params: [scoring, default, labels]
      deps: [notebooks/14_labels.ipynb, "reports/metrics/data-${item}.json", wrbmlib/rbm, wrbmlib/wrbm,
        wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py, wrbmlib/pipeline/show,
        wrbmlib/datasets/collections.py, wrbmlib/datasets/samples.py]
      outs:
      - reports/notebooks/14_labels-${item}.ipynb: *kept
      - reports/metrics/labels-${item}.json: *kept
      - reports/figures/labels-${item}: *kept
      - data/full/receipts/labels-${item}: *local
      metrics:
      - reports/scores/${item}-tags.json: *kept
      - reports/scores/${item}-dabs.json: *kept
      - reports/scores/${item}-masks.json: *kept
      plots:
      - reports/plots/labels-${item}.csv: *bars

  cues:
    cmd: python -m wrbmlib.pipeline 15_cues
    params: [default, cues]
    deps: [notebooks/15_cues.ipynb, reports/metrics/data-lmo.json, reports/metrics/data-voc.json,
      reports/metrics/data-steel.json, reports/metrics/data-coffee.json, reports/metrics/data-dubai.json,
      reports/metrics/data-clothing.json, wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/masked, wrbmlib/default,
      wrbmlib/segmenters, wrbmlib/scores.py, wrbmlib/pipeline/show]
    outs:
    - reports/notebooks/15_cues.ipynb: *kept
    - reports/metrics/cues.json: *kept
    - reports/figures/cues: *kept
    - data/full/receipts/cues: *local

  doubt:
    foreach: ${doubt.datasets}
    do:
      cmd: python -m wrbmlib.pipeline 16_doubt ${item}
      params: [scoring, default, doubt]
      deps: [notebooks/16_doubt.ipynb, "reports/metrics/data-${item}.json", wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/masked,
        wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py, wrbmlib/pipeline/show, wrbmlib/datasets/faces.py,
        wrbmlib/datasets/toys.py, wrbmlib/datasets/samples.py]
      outs:
      - reports/notebooks/16_doubt-${item}.ipynb: *kept
      - reports/metrics/doubt-${item}.json: *kept
      - reports/figures/doubt-${item}: *kept
      - data/full/receipts/doubt-${item}: *local

  review:
    foreach: ${review.datasets}
    do:
      cmd: python -m wrbmlib.pipeline 17_review ${item}
      params: [scoring, default, review]
      deps: [notebooks/17_review.ipynb, "reports/metrics/data-${item}.json", wrbmlib/files, wrbmlib/review,
        wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/masked, wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py,
        wrbmlib/pipeline/show, wrbmlib/datasets/strokes.py]
      outs:
      - reports/notebooks/17_review-${item}.ipynb: *kept
      - reports/metrics/review-${item}.json: *kept
      - reports/figures/review-${item}: *kept
      - data/full/receipts/review-${item}: *local

  # The 2011 paper
  masked_toys:
    cmd: python -m wrbmlib.pipeline 20_masked_toys
    params: [masked_toys]
    deps: [notebooks/20_masked_toys.ipynb, reports/metrics/data-voc.json, wrbmlib/pipeline/rivals.py, wrbmlib/rbm,
      wrbmlib/masked, wrbmlib/datasets/toys.py, wrbmlib/scores.py, wrbmlib/pipeline/show, wrbmlib/datasets/samples.py]
    outs:
    - reports/notebooks/20_masked_toys.ipynb: *kept
    - reports/metrics/masked_toys.json: *kept
    - reports/figures/masked_toys: *kept
    - data/full/receipts/masked_toys: *local
    metrics:
    - reports/scores/toys-paper.json: *kept
    plots:
    - reports/plots/masked_toys.csv: *bars

  masked_recognition:
    cmd: python -m wrbmlib.pipeline 21_masked_recognition
    params: [masked_toys, masked_recognition]
    deps: [notebooks/21_masked_recognition.ipynb, reports/metrics/data-voc.json, wrbmlib/rbm, wrbmlib/masked,
      wrbmlib/datasets/toys.py, wrbmlib/scores.py, wrbmlib/pipeline/show, wrbmlib/datasets/samples.py]
    outs:
    - reports/notebooks/21_masked_recognition.ipynb: *kept
    - reports/metrics/masked_recognition.json: *kept
    - reports/figures/masked_recognition: *kept
    - data/full/receipts/masked_recognition: *local

  masked_occlusion:
    cmd: python -m wrbmlib.pipeline 22_masked_occlusion
    params: [masked_toys]
    deps: [notebooks/22_masked_occlusion.ipynb, reports/metrics/data-voc.json, wrbmlib/rbm, wrbmlib/masked,
      wrbmlib/datasets/toys.py, wrbmlib/scores.py, wrbmlib/pipeline/show, wrbmlib/datasets/samples.py]
    outs:
    - reports/notebooks/22_masked_occlusion.ipynb: *kept
    - reports/metrics/masked_occlusion.json: *kept
    - reports/figures/masked_occlusion: *kept
    - data/full/receipts/masked_occlusion: *local

  masked_faces:
    cmd: python -m wrbmlib.pipeline 23_masked_faces
    params: [masked_faces]
    deps: [notebooks/23_masked_faces.ipynb, reports/metrics/data-voc.json, wrbmlib/pipeline/rivals.py, wrbmlib/rbm,
      wrbmlib/masked, wrbmlib/datasets/toys.py, wrbmlib/datasets/faces.py, wrbmlib/scores.py, wrbmlib/pipeline/show,
      wrbmlib/datasets/samples.py]
    outs:
    - reports/notebooks/23_masked_faces.ipynb: *kept
    - reports/metrics/masked_faces.json: *kept
    - reports/figures/masked_faces: *kept
    - data/full/receipts/masked_faces: *local
    metrics:
    - reports/scores/faces-paper.json: *kept

  masked_matching:
    cmd: python -m wrbmlib.pipeline 24_masked_matching
    params: [masked_faces, masked_matching]
    deps: [notebooks/24_masked_matching.ipynb, reports/metrics/data-voc.json, wrbmlib/rbm, wrbmlib/masked,
      wrbmlib/datasets/toys.py, wrbmlib/datasets/faces.py, wrbmlib/scores.py, wrbmlib/pipeline/show,
      wrbmlib/datasets/samples.py]
    outs:
    - reports/notebooks/24_masked_matching.ipynb: *kept
    - reports/metrics/masked_matching.json: *kept
    - reports/figures/masked_matching: *kept
    - data/full/receipts/masked_matching: *local

  masked_shapes:
    cmd: python -m wrbmlib.pipeline 25_masked_shapes
    params: [masked_shapes]
    deps: [notebooks/25_masked_shapes.ipynb, wrbmlib/rbm, wrbmlib/masked, wrbmlib/datasets/toys.py,
      wrbmlib/datasets/faces.py, wrbmlib/scores.py, wrbmlib/pipeline/show, wrbmlib/datasets/samples.py]
    outs:
    - reports/notebooks/25_masked_shapes.ipynb: *kept
    - reports/metrics/masked_shapes.json: *kept
    - reports/figures/masked_shapes: *kept
    - data/full/receipts/masked_shapes: *local

  masked_claims:
    cmd: python -m wrbmlib.pipeline 26_masked_claims
    params: [masked_toys, masked_faces, masked_claims]
    deps: [notebooks/26_masked_claims.ipynb, reports/metrics/data-voc.json, wrbmlib/rbm, wrbmlib/masked,
      wrbmlib/datasets/toys.py, wrbmlib/datasets/faces.py, wrbmlib/scores.py, wrbmlib/pipeline/show,
      wrbmlib/datasets/samples.py]
    outs:
    - reports/notebooks/26_masked_claims.ipynb: *kept
    - reports/metrics/masked_claims.json: *kept
    - reports/figures/masked_claims: *kept
    - data/full/receipts/masked_claims: *local

  # Our model with one class
  foreground_faces:
    cmd: python -m wrbmlib.pipeline 30_foreground_faces
    params: [default, foreground_faces]
    deps: [notebooks/30_foreground_faces.ipynb, reports/metrics/data-voc.json, wrbmlib/rbm, wrbmlib/wrbm,
      wrbmlib/masked, wrbmlib/default, wrbmlib/segmenters, wrbmlib/datasets/toys.py, wrbmlib/datasets/faces.py,
      wrbmlib/scores.py, wrbmlib/pipeline/show, wrbmlib/datasets/samples.py]
    outs:
    - reports/notebooks/30_foreground_faces.ipynb: *kept
    - reports/metrics/foreground_faces.json: *kept
    - reports/figures/foreground_faces: *kept
    - data/full/receipts/foreground_faces: *local
    metrics:
    - reports/scores/faces-10-masks.json: *kept

  foreground_objects:
    foreach: [voc]
    do:
      cmd: python -m wrbmlib.pipeline 31_foreground_objects ${item}
      params: [default, foreground_objects]
      deps: [notebooks/31_foreground_objects.ipynb, "reports/metrics/data-${item}.json", wrbmlib/rbm, wrbmlib/wrbm,
        wrbmlib/masked, wrbmlib/default, wrbmlib/segmenters, wrbmlib/scores.py, wrbmlib/pipeline/show,
        wrbmlib/datasets/samples.py]
      outs:
      - reports/notebooks/31_foreground_objects-${item}.ipynb: *kept
      - reports/metrics/foreground_objects-${item}.json: *kept
      - reports/figures/foreground_objects-${item}: *kept
      - data/full/receipts/foreground_objects-${item}: *local
      metrics:
      - reports/scores/${item}-objects.json: *kept
      plots:
      - reports/plots/foreground_objects-${item}.csv: *bars

  # The tutorials, and the report
  example:
    cmd: python -m wrbmlib.datasets.plates
    deps: [wrbmlib/datasets/plates.py, wrbmlib/datasets/scenes.py]
    outs: [data/plates: *local]

  own:
    cmd: python -m wrbmlib.pipeline 40_own
    params: [own]
    deps: [notebooks/40_own.ipynb, "${own.folder}", wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/masked, wrbmlib/default,
      wrbmlib/segmenters, wrbmlib/files, wrbmlib/review, wrbmlib/datasets/plates.py, wrbmlib/datasets/strokes.py,
      wrbmlib/evaluation.py, wrbmlib/scores.py, wrbmlib/pipeline/show]
    outs:
    - reports/notebooks/40_own.ipynb: *kept
    - reports/metrics/own.json: *kept
    - reports/figures/own: *kept
    - data/full/receipts/own: *local
    - data/full/own: *local
    metrics:
    - reports/scores/own.json: *kept

  dabs:
    cmd: python -m wrbmlib.pipeline 41_dabs
    params: [default]
    deps: [notebooks/41_dabs.ipynb, wrbmlib/rbm, wrbmlib/wrbm, wrbmlib/default, wrbmlib/segmenters,
      wrbmlib/datasets/samples.py, wrbmlib/scores.py, wrbmlib/pipeline/show]
    outs:
    - reports/notebooks/41_dabs.ipynb: *kept
    - reports/figures/dabs: *kept
    - data/full/receipts/dabs: *local

  report:
    cmd: python -m wrbmlib.pipeline 90_report
    deps: [notebooks/90_report.ipynb, reports/metrics/evaluation-lmo.json, reports/metrics/evaluation-voc.json,
      reports/metrics/ablation-lmo.json, reports/metrics/ablation-voc.json, reports/metrics/default-lmo.json,
      reports/metrics/default-voc.json, reports/metrics/steps-lmo.json, reports/metrics/steps-voc.json,
      reports/metrics/steps-steel.json, reports/metrics/steps-coffee.json, reports/metrics/steps-dubai.json,
      reports/metrics/steps-clothing.json, reports/metrics/labels-steel.json, reports/metrics/labels-coffee.json,
      reports/metrics/labels-dubai.json, reports/metrics/labels-clothing.json, reports/metrics/doubt-steel.json,
      reports/metrics/doubt-coffee.json, reports/metrics/doubt-dubai.json, reports/metrics/doubt-clothing.json,
      reports/metrics/doubt-voc.json, reports/metrics/cues.json, reports/metrics/fair-lmo.json,
      reports/metrics/noise-lmo.json, reports/metrics/audit-lmo.json, reports/metrics/masked_toys.json,
      reports/metrics/masked_recognition.json, reports/metrics/masked_occlusion.json,
      reports/metrics/masked_faces.json, reports/metrics/masked_matching.json, reports/metrics/masked_shapes.json,
      reports/metrics/masked_claims.json, reports/metrics/foreground_faces.json,
      reports/metrics/foreground_objects-voc.json, reports/figures/default-lmo, reports/figures/default-voc,
      reports/figures/labels-steel, reports/figures/labels-coffee, reports/figures/labels-dubai,
      reports/figures/labels-clothing, reports/figures/foreground_faces, reports/figures/dabs,
      reports/benchmarks.json, wrbmlib/scores.py, wrbmlib/pipeline/show, wrbmlib/datasets/samples.py]
    outs:
    - reports/notebooks/90_report.ipynb: *kept
    - reports/metrics/report.json: *kept
    - reports/figures/report: *kept
    - data/full/receipts/report: *local
