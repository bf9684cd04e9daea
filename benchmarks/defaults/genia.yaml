name: genia
data:
  train: ../corpora/genia/w2ner/train.json
  test: ../corpora/genia/w2ner/test.json
  dev_share: 0.025
  max_train: 700
