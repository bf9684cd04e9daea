"""Takes one training step with a preset's real network on the sample corpus, and then decodes.

python benchmarks/one_step.py paper facebook/bart-large-cnn
"""

import sys
import time
from dataclasses import replace

from rerankner.config.job_file import read_jobs
from rerankner.model.trained import NETWORKS
from rerankner.network.modules.backbone import find_backbone, load_backbone
from rerankner.network.modules.pointer import best_device
from rerankner.network.search import beam_search
from rerankner.pipeline.splits import read_splits
from rerankner.training.loop import Trainer
from rerankner.training.losses import mle_objective


def main(preset: str, backbone: str | None = None) -> None:
    [job] = read_jobs("quickstart", {"model.preset": preset, "model.backbone": backbone, "data.max_train": 4})
    splits = read_splits(job)
    network = NETWORKS[job.network](*load_backbone(find_backbone(job.backbone)), splits.task.labels).to(best_device())
    print(f"{job.backbone}: {sum(p.numel() for p in network.parameters()) / 1e6:.0f}M parameters on {network.device}")

    start = time.monotonic()
    [step] = Trainer(network, splits.train, mle_objective, replace(job.recipe, epochs=1), seed=0).epoch(1)
    print(f"one step on {len(splits.train)} sentences: loss {step['loss']:.2f}, {time.monotonic() - start:.1f} s")

    start = time.monotonic()
    beams = beam_search(network, splits.train, job.model.beams)
    print(f"beam search: {[len(beam) for beam, _ in beams]} hypotheses, {time.monotonic() - start:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
