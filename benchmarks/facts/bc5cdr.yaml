name: bc5cdr
data:
  train: ../corpora/bc5cdr/CDR_TrainingSet.BioC.xml
  dev: ../corpora/bc5cdr/CDR_DevelopmentSet.BioC.xml
  test: ../corpora/bc5cdr/CDR_TestSet.BioC.xml
model: {vocabulary: ../corpora/mesh/mesh.tsv.gz}
train: {epochs: 6}
calibrate: {trials: 0}
