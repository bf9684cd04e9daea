# From a teacher to a student of half its depth, in one command. The quickstart is run first, and labels the raw text.
# The sample has little text to spare, so this only shows the way: a student needs thousands of raw sentences.
name: quickstart-fast
data:
  train: sample/train.jsonl
  raw: sample/notes.jsonl   # its annotations are not read
  dev: sample/dev.jsonl
  test: sample/test.jsonl
model:
  preset: fast
  teacher: quickstart.yaml
calibrate:
  trials: 0
