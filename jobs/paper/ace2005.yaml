# ACE 2005 with BART-large, as in the paper. Needs a GPU, and the corpus in $RERANKNER_DATA/ace2005.
data: {corpus: ace2005}
model: {preset: paper, consensus: false, outputs: []}
train: {learning_rate: 3e-5, warmup: 0.1, batch_size: 12}
calibrate:
  space: paper
  trials: 6   # the starting point, and each setting changed once; the whole grid is 48
  epochs: 5
  settings: {learning_rate_scale: 1}
