# The default recipe: see docs/explanation/method.md. The first value of each is the starting point.
search: grid
average: 2   # the base and the two best trials
settings:
  objective: risk
  adversarial: [0.5, 0]
  alpha: [0, 8]   # at 0, no beam is searched
  word_masking: [0.1, 0.2]
  learning_rate_scale: [0.5, 0.25]
  mention_swapping: [0.3, 0]
  passes: 2
