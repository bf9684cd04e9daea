# LitBank: nested entities in fiction. Downloaded on first use.
data: {corpus: litbank}
train: {epochs: 6}
calibrate: {trials: 2}
