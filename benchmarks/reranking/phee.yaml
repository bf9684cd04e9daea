name: phee
data:
  corpus: phee
  train: ../corpora/phee/phee-brat.tar.gz::train
  dev: ../corpora/phee/phee-brat.tar.gz::dev
  test: ../corpora/phee/phee-brat.tar.gz::test
train: {epochs: 4}
calibrate: {trials: 0}
model: {outputs: []}
