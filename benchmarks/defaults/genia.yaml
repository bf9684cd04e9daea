name: genia
data:
  train: ../corpora/genia/w2ner/train.json
  dev: ../corpora/genia/w2ner/dev.json
  test: ../corpora/genia/w2ner/test.json
  max_train: 1000
