# ShARe 2014 with BART-large, as in the paper. Needs a GPU, and the corpus in $RERANKNER_DATA/share2014.
data: {corpus: share2014}
model: {preset: paper, consensus: false, outputs: []}
train: {learning_rate: 1e-5}
calibrate:
  space: paper
  trials: 6   # the starting point, and each setting changed once; the whole grid is 48
  epochs: 5
  settings: {learning_rate_scale: 1}
