# WLP: actions, reagents and amounts in laboratory protocols. Downloaded on first use.
data: {corpus: wlp}
train: {epochs: 6}
calibrate: {trials: 2}
