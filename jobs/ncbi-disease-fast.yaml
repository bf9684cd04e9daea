# A model of half the depth, taught by that of ncbi-disease.yaml, which is run first.
# Put any abstracts in the folder, or name others with --set data.raw=FOLDER.
data: {corpus: ncbi-disease, raw: abstracts}
model: {preset: fast, teacher: ncbi-disease.yaml}
train: {epochs: 6}
calibrate: {trials: 0}
