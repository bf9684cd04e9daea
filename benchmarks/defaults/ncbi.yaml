name: ncbi
data:
  train: ../corpora/ncbi-disease/conll/train.tsv
  dev: ../corpora/ncbi-disease/conll/devel.tsv
  test: ../corpora/ncbi-disease/conll/test.tsv
  max_train: 1000
