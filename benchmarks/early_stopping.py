"""What a search saves by stopping trials early, and what it loses: each of its trials is then trained to its end.

python benchmarks/early_stopping.py benchmarks/search/{ncbi,genia}.yaml
"""

import sys

from checked import prepared_job

import rerankner
from rerankner.pipeline.arms import train_stage
from rerankner.pipeline.stages.train import train_side_by_side


def main(files: list[str]) -> None:
    print("| Job | Epochs searched | Epochs of all | The preset | The winner | The best of all |")
    for file in files:
        [job] = rerankner.run(file).jobs
        trials = [trial for trial in job.search["trials"] if trial["state"] != "failed"]
        with prepared_job(file, {}) as checked:
            trains = [train_stage(checked.with_settings(trial["settings"]), job.seed) for trial in trials]
            whole = [stored.summary for stored in train_side_by_side(trains, checked.context)]
        for trial, fitted in zip(trials, whole, strict=True):
            print(trial, [round(100 * row["dev_f1"], 1) for row in fitted.history], file=sys.stderr)
        [winner] = [trial for trial in trials if trial["settings"] == job.search["best"]]
        epochs = (sum(trial["epochs"] for trial in trials), sum(len(fitted.history) for fitted in whole))
        scores = (trials[0]["dev_f1"], winner["dev_f1"], max(fitted.f1 for fitted in whole))
        print("|", " | ".join([job.name, *map(str, epochs), *(f"{100 * f1:.1f}" for f1 in scores)]), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
