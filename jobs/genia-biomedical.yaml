# GENIA with a large encoder pretrained on PubMed. Needs a GPU.
# NOT RUN: its rates are customary ones for an encoder of this size.
data: {corpus: genia}
model:
  preset: base
  backbone: microsoft/BiomedNLP-BiomedBERT-large-uncased-abstract
train: {epochs: 12, learning_rate: 1.5e-5}
seeds: [0, 1, 2]
