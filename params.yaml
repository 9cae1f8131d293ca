# Every setting of the pipeline. The whole file is checked before any stage works.

datasets: [lmo, voc, steel, coffee, dubai, clothing]  # from wrbmlib/datasets/table.py; notebooks 01 and 11 run on each
compared: [lmo, voc]          # of those, where both presets are scored in full: notebooks 02 to 05, and 10

scoring:
  seeds: [0, 1, 2]            # one model each, for a mean and standard deviation; notebooks 11, 16 and 17 take two
  split: test                 # validation holds out every fifth training photo: choose settings there

cluster:
  scheduler: null             # e.g. tcp://10.0.0.5:8786; its workers need this wrbmlib
  workers: 3                  # local processes when there is no scheduler: one for each seed, or for each core if
                              # you have more. 0 uses threads of the notebook's own

# The WRBM of the 2015 paper (notebooks 02 to 06).
paper:
  features:
    superpixels: 100          # a photo; more keep small objects, but each has fewer words
    compactness: 15           # higher gives squarer superpixels, lower ones of purer colour
    sift_scales: 4            # descriptors over 16, 32, 64... pixels
    sift_words: 128           # for each scale
    colour_words: 100
    max_pixels: 100000        # larger photos are scaled down first
  components: 128             # principal components of the histograms that the visible units see
  whitening: 0.5              # 1 gives them equal variance, 0 keeps their proportions
  graph_components: 32        # of those, how many the neighbour search uses
  objectness: 0.3             # with a background: the least object-like superpixel in the graph
  grabcut: true               # with a background: refine the objects
  context:                    # stands in for the tags where they are unknown
    n_components: 32
    n_updates: 600            # 0 leaves it out, as in the paper
  model:
    units: gaussian           # or bernoulli, which see whether each word occurs
    alpha: 30                 # weight of suppression (eq. 10)
    beta: 0.15                # weight of propagation; much more favours rare labels
    balance: 1.1              # suppression is weighted by tag frequency to this power; more favours rare labels
    block_scale: 11           # M of eq. 7
    block_decay: 0.03         # delta of eq. 7
    block_floor: 6            # C of eq. 7
    adaptive: true            # false gives equal blocks
    background_blocks: 2      # each photo draws one; with 1 the background takes most objects
    graph: semantic           # or plain
    neighbours: 5             # K of eq. 8
    similarity_decay: 1       # t of eq. 8, in units of the features' total variance
    search_budget: 1500       # candidates that a superpixel meets; more is slower and more exact
    hidden_bias: -1           # first value of c
    optimizer: adam           # or sgd
    learning_rate: 0.012
    anneal: true              # lower the rate linearly to 0
    batch_size: 512
    n_iter: 1                 # passes over the superpixels
    min_updates: 400          # however few superpixels there are

# A fair trial of the paper's own algorithm and graph, on validation photos (notebook 06).
fair:
  rates: [0.1, 0.5, 2]        # of plain gradient descent
  alphas: [0.03, 0.3, 3]
  betas: [0, 0.15, 0.5, 1.5, 5]
  passes: 10                  # of the long runs

# Our model (notebooks 10 to 17, 30 and 31). docs/default.md explains it.
default:
  features:
    backbone:
      name: facebook/dinov2-with-registers-small  # or a folder
      min_patches: 600        # of 14 x 14 pixels; small photos are enlarged to this
      max_patches: 1024       # and large ones reduced to this, unless their classes are small; time grows with it
      rounded: true           # 8-bit integers and bfloat16, where they are faster than float32
      early_layers: [0.33, 0.5]  # read beside the last, as shares of the network's depth
    components: 256           # principal components of the last layer
    early_components: 96      # and of each earlier one
    centring: 0.5             # share of a photo's mean feature that is removed
  hints:                      # `first` and `later` change the cues' weights of wrbmlib/default/hints.py
    rounds: 4                 # of regressions that sharpen where each tag lies
    ridge: 0.05
    smoothing: 6              # lower shares a guess further among alike groups
    tag_bias: 0               # lower it if masks spill into the background
  model:
    hidden_units: 8           # behind each block's gate
    generative: 0             # weight of contrastive divergence beside the labels
    temperature: 8            # divides the free energies
    rare_boost: 0.3           # a class weighs its area to minus this power; more finds small things
    noise: 0.7                # added to the visible units in training
    learning_rate: 0.03
    weight_decay: 0.15
    batch_size: 512           # patches
    n_updates: 500
  layers:
    spreading: 4              # times that the prior is averaged among cells of like colour
    colour_scale: 3           # in CIELAB
    rounds: 3                 # of eq. 4
    reach: 3                  # patches over which a layer's colours change
    prior_weight: 0.75
    cohesion: 1.5             # more gives fewer, rounder pieces
  doubt_tags: true            # learn from the tags that the audit believes
  drawn_worth: 10             # so many whole masks count as much as all the tags
  max_photos: 1000            # tagged photos that the RBM learns from
  finest_patches: 4096        # the most that training may raise max_patches to; 0 never does

# The linear head of notebook 11 gets the best of these on each dataset's validation photos.
control:
  linear: {temperature: [1, 4], rare_boost: [0.15, 0.4], noise: [0.7, 1.5]}
  background_bias: [-1, 0, 1]

# Other fields, and labels beyond tags (notebook 14).
labels:
  datasets: [steel, coffee, dubai, clothing]
  photos: 10                  # that get a mask, or dabs
  dab_radius: 4               # pixels
  forest_side: 256            # the random forest sees photos at most this large
  mosaic: 4                   # test photos to the side of the mosaic

# Do the cues' weights carry over to a collection that they were not fitted to? (notebook 15)
cues:
  datasets: [steel, coffee, dubai, clothing, voc, lmo]
  most_photos: 600            # of each, evenly spaced; a quarter of them are held out
  fitted_photos: 150          # of each, whose true masks the weights are fitted to
  steps: 150                  # of gradient ascent, in each round

# Finding the bad masks (notebook 16).
doubt:
  datasets: [steel, coffee, dubai, clothing, voc]
  faces: lfw                  # the unfamiliar photos; or generated cartoons
  n_faces: 60

# Correcting with simulated strokes (notebook 17).
review:
  datasets: [steel, coffee]
  photos: 40                  # that are corrected at random; half as many are offered
  between: 5                  # photos between two trainings
  strokes: 3                  # on a photo, at most

# Wrong and missing tags (notebooks 12 and 13).
noise:
  percents: [10, 20, 30, 40, 50, 60, 70, 80, 90, 100]  # of the training photos that get false tags
  false_tags: [1, 2, 3]       # that each of those gets
  repeats: 5
  dropped: [10, 30, 50]       # percent of the true tags
  paired_percents: [30, 100]  # these points are run again with beta = 0
  paired_false_tags: [1, 3]
  default_repeats: 2          # the default preset is slower, so it gets only those points, so many times
  schedule: 0.6               # share of the usual training time, for the clean reference too

audit:
  percent: 30                 # of the photos that get a false tag, or of the tags that are dropped
  repeats: 3

# Your own photos (notebook 40). The example is generated.
own:
  folder: data/plates         # holds the next four; any change in it reruns the stage
  photos: photos
  tags: tags.csv
  strokes: strokes            # where the brush saves, and training finds, your corrections
  masks: masks                # true masks and their classes.txt, for scoring only; null if you have none
  background: true            # false if the tags cover everything in each photo
  preset: default             # or paper
  foreground: rust            # a tag to train a cut-out model for, or null

# The masked RBM (notebooks 20 to 26). `preset` is `wrbm train-foreground --preset paper`, with its defaults.
masked_toys:
  seeds: [0, 1, 2]          # one model each, on the same data; notebook 26 takes two
  split: test               # validation: other toys, on training photos only; use it to choose settings
  backgrounds: voc          # a dataset, such as voc or samples (scikit-image's photos)
  n_backgrounds: 3000       # patches without an object
  n_train: 3000             # toys of each family
  n_test: 1000
  sample_steps: 100         # Gibbs steps behind each pictured sample
  checkpoint_seconds: 60    # an interrupted run resumes from its last checkpoint
  preset:
    size: 16
    n_components: 128       # foreground hidden units
    n_updates: 1500         # batches of 50
    model: {}               # any setting of MaskedRBM, such as {n_iter: 1000} for the paper's epochs

masked_recognition:
  sizes: [5, 10, 20, 50, 100]  # labelled examples a class
  draws: 20                 # random choices of the examples

masked_faces:
  seeds: [0, 1, 2]
  split: test               # validation: score the Part Labels validation faces instead
  faces: lfw                # lfw, or cartoons (generated)
  backgrounds: voc          # its photos without people
  sample_steps: 100
  checkpoint_seconds: 60
  preset: {size: 32, n_components: 128, n_updates: 1500, model: {}}

masked_shapes:
  seeds: [0, 1, 2]
  split: test
  faces: lfw
  size: 32
  model:                    # any setting of ShapeModel
    n_first: 600            # hidden units that see a window of the mask
    n_second: 50            # and those above them

masked_claims:              # on the toys
  outliers: [0, 0.1, 0.3]   # probabilities that a background pixel is uniform noise
  persistent_rates: [0.01, 0.001]  # learning rates for persistent chains; CD-1 has the first
  longer: 8                 # the last rate also gets a run of so many times the updates

masked_matching:
  n_faces: 65
  draws: 5                  # random choices of faces and backgrounds

# `wrbm train-foreground` with the `default` section (notebooks 30 and 31).
foreground_faces:
  faces: lfw                # or generated cartoons
  split: test               # choose settings on validation
  seeds: [0, 1, 2]
  n_train: 300
  n_scored: 927             # at most; evenly spaced in the split
  n_masks: [0, 1, 3, 10, 100]
  linear_c: 0.01            # the linear baseline's inverse regularisation, chosen on validation

foreground_objects:
  split: test               # validation scores every third training photo
  seeds: [0, 1, 2]
  box_side: 0.6             # the centred box's sides, as a part of the photo's
  centre_weight: 5.4        # of the squared distance from the centre, beside the log of the attention
  saliency_margin: 1.5      # log odds above the photo's mean that count as salient

# The demo, the tests and notebooks run by hand lay these over the values above.
demo:
  scoring: {seeds: [0, 1]}
  cluster: {workers: 0}
  paper:
    features: {superpixels: 60, sift_scales: 2, sift_words: 24, colour_words: 32}
    components: 48
    model: {batch_size: 128, min_updates: 200}
  default:
    features: {backbone: {min_patches: 108}, components: 64, early_components: 24}
    model: {n_updates: 100}
  control: {linear: {temperature: [1], rare_boost: [0.3], noise: [0.7]}}
  labels: {photos: 4, mosaic: 2}
  cues: {datasets: [things, scenes], most_photos: 40, steps: 20}
  doubt: {faces: cartoons, n_faces: 6}
  review: {photos: 4, between: 2}
  noise: {percents: [30, 100], false_tags: [1, 3], repeats: 2, dropped: [30], default_repeats: 1, paired_percents: [100]}
  fair: {rates: [0.5], alphas: [0.1, 1], betas: [0, 0.15], passes: 2}
  masked_toys:
    seeds: [0]
    backgrounds: samples
    n_backgrounds: 500
    n_train: 500
    n_test: 100
    preset: {n_components: 48, n_updates: 250, model: {n_background: 48, guide_rounds: 2, shape_updates: 100, n_chains: 1}}
  masked_recognition: {sizes: [5, 10, 20], draws: 5}
  masked_faces:
    seeds: [0]
    faces: cartoons
    backgrounds: samples
    preset: {size: 16, n_components: 48, n_updates: 250, model: {n_background: 48, guide_rounds: 2, n_chains: 1}}
  masked_shapes: {seeds: [0], faces: cartoons, size: 16, model: {n_first: 100, n_updates: 200}}
  masked_claims: {outliers: [0, 0.3], persistent_rates: [0.01], longer: 2}
  masked_matching: {n_faces: 30, draws: 2}
  foreground_faces: {faces: cartoons, seeds: [0], n_train: 16, n_scored: 6, n_masks: [0, 1, 3]}
  foreground_objects: {seeds: [0]}
