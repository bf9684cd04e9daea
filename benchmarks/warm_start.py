"""After a fifth more data arrives: a short training from the last model, against a whole one from nothing.

python benchmarks/warm_start.py benchmarks/reranking/ncbi.yaml --seed 1
"""

import argparse

import rerankner
from rerankner.config.job_file import read_job


def main(file: str, seed: int, epochs: int, page: str | None) -> None:
    job = read_job(file, {})

    def train(name: str, settings: dict[str, object]) -> str:
        [result] = rerankner.run(file, overrides={"name": f"{job.name} {name}", "seeds": [seed], **settings}).jobs
        print(f"{name}: dev {100 * result.dev['base']['f1']:.1f}, test {100 * result.test['base']['f1']:.1f}")
        return result.model

    earlier = train("earlier", {"data.max_train": round(job.data.max_train / 1.2)})  # a part of the larger sample
    warm = train("warm", {"model.start_from": earlier, "train.epochs": epochs})
    [gain] = rerankner.evaluate(train("reranked", {}), warm, data=job.data.test[0], output=page).differences
    figures = (100 * each for each in (gain["f1"], *gain["interval"]))
    print("{} epochs from the earlier model: {:+.1f} ({:+.1f} to {:+.1f})".format(epochs, *figures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--page", help="an .html that compares the two")
    main(**vars(parser.parse_args()))
