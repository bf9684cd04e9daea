name: ncbi-tagger
data:
  train: ../corpora/ncbi-disease/conll/train.tsv
  dev: ../corpora/ncbi-disease/conll/devel.tsv
  test: ../corpora/ncbi-disease/conll/test.tsv
train: {epochs: 4}
calibrate: {trials: 0}
