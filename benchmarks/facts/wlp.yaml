name: wlp
data:
  train: ../corpora/wlp/wlp-brat.tar.gz::train
  dev: ../corpora/wlp/wlp-brat.tar.gz::dev
  test: ../corpora/wlp/wlp-brat.tar.gz::test
  sentence_per_line: true
train: {epochs: 6}
calibrate: {trials: 0}
