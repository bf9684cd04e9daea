# LitBank's coreference, in the first fold of Bamman, Lewke and Mansoor (2020). It downloads itself.
name: litbank-coref
task: coref
data:
  corpus: litbank-coref
calibrate: {space: paper}   # the default has been measured on entities only
