name: genia
data:
  train: ../corpora/genia/w2ner/train.json
  dev: ../corpora/genia/w2ner/dev.json
  test: ../corpora/genia/w2ner/test.json
model: {rerank: false}
train: {epochs: 4}
calibrate: {space: paper, trials: 1}
