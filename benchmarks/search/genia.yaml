name: genia search
data: {train: ../corpora/genia/w2ner/train.json, dev_share: 0.015, max_train: 256}
train: {epochs: 8, batch_size: 16}
search: {trials: 12}
calibrate: {trials: 0}
resources: {cpus: 1}
