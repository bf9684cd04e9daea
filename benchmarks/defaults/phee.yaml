name: phee
data:
  corpus: phee
  train: ../corpora/phee/phee-brat.tar.gz::train
  test: ../corpora/phee/phee-brat.tar.gz::test
  dev_share: 0.12
  max_train: 700
model: {outputs: []}
