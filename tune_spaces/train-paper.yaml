# For `search.space`, with the paper preset. The first trial takes the job's own values.
search: optuna
settings:
  train.learning_rate: {low: 5e-6, high: 5e-5, log: true}
  train.head_learning_rate: {low: 5e-6, high: 5e-4, log: true}
  train.batch_size: {low: 16, high: 48, log: true}
  train.warmup: {low: 0.01, high: 0.1, log: true}
