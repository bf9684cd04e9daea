name: bc5cdr
data:
  train: ../corpora/bc5cdr/CDR_TrainingSet.BioC.xml
  dev: ../corpora/bc5cdr/CDR_DevelopmentSet.BioC.xml
  test: ../corpora/bc5cdr/CDR_TestSet.BioC.xml
  max_train: 3000
train: {epochs: 4}
calibrate: {trials: 0}
