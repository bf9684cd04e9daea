name: ncbi-teacher
data:
  train: ../corpora/ncbi-disease/conll/train.tsv
  dev: ../corpora/ncbi-disease/conll/devel.tsv
  test: ../corpora/ncbi-disease/conll/test.tsv
model: {preset: base}
train: {epochs: 3, learning_rate: 6.0e-5}
calibrate: {trials: 0}
