# Intervals around the paper's values, searched by Optuna. Worth it from about a dozen trials.
search: optuna
settings:
  alpha: {low: 0.1, high: 10, start: 1, log: true}
  margin: {low: 0.01, high: 1, start: 0.1, log: true}
  margin_kind: [linear, fixed]
  gold_term: [true, false]
  mask_ties: [true, false]
  learning_rate_scale: {low: 0.05, high: 1, start: 0.25, log: true}
