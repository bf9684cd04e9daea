# The calibration settings of the paper's Table 7, and the margin's kind.
# The first value of each is the starting point; the grid is tried from there outwards, in this order.
search: grid
settings:
  alpha: [1.0, 5.0, 0.1]
  margin: [0.1, 0.01]
  margin_kind: [linear, fixed]
  gold_term: [true, false]
  mask_ties: [true, false]
  learning_rate_scale: 0.25   # of the base's; the paper itself uses 1
