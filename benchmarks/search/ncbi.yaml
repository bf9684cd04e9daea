name: ncbi search
data: {train: ../corpora/ncbi-disease/conll/train.tsv, dev_share: 0.06, max_train: 256}
train: {epochs: 8, batch_size: 16}
search: {trials: 12}
calibrate: {trials: 0}
resources: {cpus: 1}
