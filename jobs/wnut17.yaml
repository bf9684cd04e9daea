# WNUT17: rare entities in noisy social media text. Downloaded on first use.
data: {corpus: wnut17}
train: {epochs: 8}
calibrate: {trials: 2}
