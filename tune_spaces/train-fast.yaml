# For `search.space`, with the fast preset. The first trial takes the job's own values.
search: optuna
settings:
  train.learning_rate: {low: 1e-4, high: 1e-3, log: true}
  train.head_learning_rate: {low: 3e-4, high: 4e-3, log: true}
  train.batch_size: {low: 8, high: 32, log: true}
  train.warmup: {low: 0.02, high: 0.2, log: true}
