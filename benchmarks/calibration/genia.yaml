name: genia
data:
  train: ../corpora/genia/w2ner/train.json
  dev: ../corpora/genia/w2ner/dev.json
  test: ../corpora/genia/w2ner/test.json
  max_train: 1000
model: {rerank: false}
train: {epochs: 16, patience: 3}
calibrate: {trials: 2}
