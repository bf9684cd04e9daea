name: ncbi-compact
data:
  train: ../corpora/ncbi-disease/conll/train.tsv
  dev: ../corpora/ncbi-disease/conll/devel.tsv
  test: ../corpora/ncbi-disease/conll/test.tsv
  raw: ../corpora/bc5cdr/*.BioC.xml   # other abstracts, about drugs
  max_raw: 200000
model: {preset: compact, teacher: teacher.yaml}
train: {epochs: 4}
calibrate: {trials: 0}
