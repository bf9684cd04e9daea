# `paper`, with Table 7's learning rates and batch sizes: 432 points. The rates are meant for BART-large.
search: grid
settings:
  alpha: [1.0, 5.0, 0.1]
  margin: [0.1, 0.01]
  margin_kind: [linear, fixed]
  gold_term: [true, false]
  mask_ties: [true, false]
  learning_rate: [1e-5, 2e-5, 4e-5]
  batch_size: [16, 24, 32]
