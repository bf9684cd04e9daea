# GENIA: nested entities in biomedical abstracts. Downloaded on first use.
data: {corpus: genia}
train: {epochs: 4}
calibrate: {trials: 2}
