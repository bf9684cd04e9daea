# NCBI disease: flat disease names in abstracts. Downloaded on first use.
data: {corpus: ncbi-disease}
train: {epochs: 6}
calibrate: {trials: 2}
