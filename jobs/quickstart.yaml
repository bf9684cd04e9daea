# The whole pipeline in a few minutes.
# The corpus is a model-labelled demonstration, never a benchmark: see sample/README.md.
name: quickstart
data:
  train: [sample/train.jsonl, sample/notes.jsonl]
  dev: sample/dev.jsonl
  test: sample/test.jsonl
model:
  preset: compact
  vocabulary: sample/vocabulary.csv
train:
  epochs: 8
  patience: 8   # 76 dev sentences are too few to stop early by
  batch_size: 16
calibrate:
  trials: 2
  epochs: 1
