# Coreference in your own copy of OntoNotes, as CoNLL's columns, in rerankner-data/ontonotes5-coref.
# The pretrained encoder puts it in the open track. For the closed one, add --set model.track=closed.
name: ontonotes5-coref
task: coref
data:
  corpus: ontonotes5-coref
model: {preset: base}
calibrate: {space: paper}   # the default has been measured on entities only
