# PHEE: nested and discontinuous arguments of drug events in case reports. Downloaded on first use.
data: {corpus: phee}
train: {epochs: 8}
calibrate: {trials: 2}
