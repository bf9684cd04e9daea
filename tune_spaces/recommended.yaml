# The default recipe: see docs/explanation/method.md. The first value of each is the starting point.
search: grid
average: 2   # the base and the two best trials
settings:
  objective: risk
  word_masking: [0.1, 0.2]
  learning_rate_scale: [0.5, 0.25]
  mention_swapping: [0.3, 0]
  alpha: [8, 2]
  adversarial: 0.5
  passes: 2
