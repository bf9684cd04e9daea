# The paper's network on a slice that a CPU can finish. It shows that the network learns, and no more.
name: ncbi-bart
data:
  train: ../corpora/ncbi-disease/conll/train.tsv
  dev_share: 0.02
  max_train: 320
model: {preset: paper, backbone: facebook/bart-base}
train: {epochs: 3, batch_size: 8, learning_rate: 5e-5, warmup: 0.1}
calibrate: {space: paper, trials: 1}
