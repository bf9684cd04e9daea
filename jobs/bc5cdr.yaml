# BC5CDR: chemicals and diseases in abstracts. Downloaded on first use.
data: {corpus: bc5cdr}
train: {epochs: 6}
calibrate: {trials: 2}
