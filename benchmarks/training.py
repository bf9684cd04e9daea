"""Each epoch's speed and memory on one thread, and the share of the processor's matrix-product rate that it reaches.

    python benchmarks/training.py JOB [--precisions auto float32] [--sentences N] [--epochs N]

Only the products of the encoder's layers are counted, and not those of attention, the decoder or the scorer.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import psutil
import torch
from checked import prepared_job
from ratios import seconds

from rerankner.network.modules import kernels
from rerankner.network.modules.backbone import load_backbone
from rerankner.pipeline.arms import train_stage
from rerankner.training.loop import Trainer
from rerankner.training.losses import mle_objective


@torch.no_grad()
def product_rate(in_half: bool) -> float:
    """Operations a second, in a large product through the fastest kernel that torch has."""
    dtype = torch.bfloat16 if in_half else torch.float32
    rows, weight = torch.ones(2048, 1536, dtype=dtype), torch.ones(1536, 1536, dtype=dtype)
    with torch.autocast("cpu", enabled=in_half):
        best = min(seconds(partial(kernels.linear, rows, weight, None)) for _ in range(5))
    return 2 * len(rows) * weight.numel() / best


def main(job: str, precisions: Sequence[str], sentences: int, epochs: int) -> None:
    torch.set_num_threads(1)
    with prepared_job(job, {"data.max_train": sentences}) as checked:
        base, examples = train_stage(checked, 0), checked.splits.train
    for precision in precisions:
        network = replace(base, precision=precision).network_on(
            *load_backbone(base.backbone), checked.splits.task, examples
        )
        trainer = Trainer(network, examples, mle_objective, replace(base.recipe, epochs=epochs), seed=0)
        weights = sum(each.numel() for each in network.bert.layers.parameters())
        operations = 6 * weights * sum(network.subwords.lengths(examples))
        rate = product_rate(precision == "bfloat16" or (precision == "auto" and kernels.bfloat16_is_faster()))
        for epoch in range(1, epochs + 1):
            took, memory = seconds(partial(list, trainer.epoch(epoch))), psutil.Process().memory_info().rss
            print(
                f"{precision}, epoch {epoch}: {len(examples) / took:.1f} sentences/s, "
                f"{operations / took / rate:.0%} of {rate / 1e9:.0f} GFLOPS, {memory / 1e9:.2f} GB"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job")
    parser.add_argument("--precisions", nargs="+", default=["auto", "float32"])
    parser.add_argument("--sentences", type=int, default=512)
    parser.add_argument("--epochs", type=int, default=3)
    main(**vars(parser.parse_args()))
