name: ncbi
data:
  train: ../corpora/ncbi-disease/conll/train.tsv
  dev: ../corpora/ncbi-disease/conll/devel.tsv
  test: ../corpora/ncbi-disease/conll/test.tsv
  max_train: 1000
model: {rerank: false}
train: {epochs: 16, patience: 3}
calibrate: {trials: 2}
seeds: [0, 1, 2]
