name: phee
data: {corpus: phee, max_train: 1000}
model: {rerank: false, outputs: []}
train: {epochs: 16, patience: 3}
calibrate: {trials: 2}
