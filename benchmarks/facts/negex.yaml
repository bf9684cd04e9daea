name: negex
data:
  train: ../corpora/negex/train.jsonl
  dev: ../corpora/negex/dev.jsonl
  test: ../corpora/negex/test.jsonl
calibrate: {trials: 0}
