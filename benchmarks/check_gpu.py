"""Checks a GPU's losses, gradients and beams against the CPU's, and prints its speed and its peak memory.

    python benchmarks/check_gpu.py compact base paper

The networks have the presets' shapes and random weights, so it needs no download. It exits with 1 if a check fails.
"""

import argparse
import copy
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModel, BertTokenizer

from rerankner.config.job_file import read_job
from rerankner.config.presets import PRESETS
from rerankner.config.spaces import read_space
from rerankner.config.trial import TrialSettings
from rerankner.model.trained import NETWORKS
from rerankner.network.grammar import Example
from rerankner.network.modules.pointer import PointerNetwork
from rerankner.network.modules.scorer import ScorerShape
from rerankner.network.search import beam_search
from rerankner.pipeline.splits import Splits, read_splits
from rerankner.training.calibration import Calibration, FreshCandidates
from rerankner.training.loop import Objective, Trainer
from rerankner.training.losses import log_likelihoods, mle_objective

BART = {"layers": 12, "attention_heads": 16, "ffn_dim": 4096}
SHAPES = {
    "compact": ("bert", {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}),
    "base": ("roberta", {"vocab_size": 50265, "max_position_embeddings": 514, "pad_token_id": 0}),
    "paper": ("bart", {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in BART.items()}),
}
TOLERANCES = {"float32": 1e-3, "bfloat16": 5e-2}  # relative; bfloat16 has 8 bits
COMPARED, BEAMS = 8, 5


def random_network(preset: str, splits: Splits) -> PointerNetwork:
    words = sorted({word.lower() for example in splits.train for word in example.words})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    torch.manual_seed(0)
    backbone = AutoModel.from_config(AutoConfig.for_model(SHAPES[preset][0], **SHAPES[preset][1]))
    tokenizer = BertTokenizer(vocab={piece: id for id, piece in enumerate(pieces)})
    network = NETWORKS[PRESETS[preset].network](backbone, tokenizer, splits.task.labels)
    network.add_scorer(ScorerShape.learn(splits.train))
    return network.eval()


def loss_and_gradient(network: PointerNetwork, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    (loss := mle_objective(network, examples)["loss"]).backward()
    gradient = torch.cat([each.grad.flatten().cpu() for each in network.parameters() if each.grad is not None])
    network.zero_grad()
    return loss.detach().cpu(), gradient


def errors(cpu: PointerNetwork, other: PointerNetwork, examples: Sequence[Example]) -> dict[str, float]:
    """A near tie may put another reading in the beam, so it is the readings' scores that are compared."""
    beams = [[each for each in beam if not each.cut_short] for beam, *_ in beam_search(other, examples, BEAMS)]
    finished = [(example, beam) for example, beam in zip(examples, beams, strict=True) if beam]
    with torch.no_grad():
        forced = [log_likelihoods(cpu, [e], [[each.symbols for each in beam]])[0] for e, beam in finished]
    wanted = (*loss_and_gradient(cpu, examples), torch.cat(forced))
    got = (*loss_and_gradient(other, examples), torch.tensor([each.log_prob for beam in beams for each in beam]))
    pairs = zip(("loss", "gradient", "beams"), wanted, got, strict=True)
    return {name: float((theirs - ours).double().norm() / ours.double().norm()) for name, ours, theirs in pairs}


def speeds(network: PointerNetwork, preset: str, splits: Splits, count: int) -> dict[str, float]:
    """Sentences a second. Each is timed on its second run, after kernels have been compiled."""
    examples, recipe = splits.train[:count], replace(PRESETS[preset].recipe, epochs=1)
    trial = TrialSettings(**read_space("recommended", {}).start)
    calibration = Calibration(trial.loss, FreshCandidates(BEAMS, splits.task.reward), trial.noise)

    def training(objective: Objective) -> Callable[[], object]:
        return lambda: list(Trainer(network, examples, objective, recipe, seed=0).epoch(1))

    work = {"training": training(mle_objective), "calibration": training(calibration)}
    work["beam search"] = lambda: beam_search(network.eval(), examples, BEAMS)
    found = {}
    for name, each in work.items():
        each()
        start = time.monotonic()
        each()
        found[name] = len(examples) / (time.monotonic() - start)
    return found


def main(presets: Sequence[str], device: str, sentences: int) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__}, built for CUDA {torch.version.cuda}, sees no GPU. Check `nvidia-smi`.")
    print(torch.cuda.get_device_name() if device == "cuda" else device, "with torch", torch.__version__)
    splits, passed = read_splits(read_job("quickstart", {})), True
    for preset in presets:
        cpu = random_network(preset, splits)
        for precision, tolerance in TOLERANCES.items():
            (other := copy.deepcopy(cpu).to(device)).set_precision(precision)
            found = errors(cpu, other, splits.train[:COMPARED])
            passed &= (agrees := all(error < tolerance for error in found.values()))
            print(preset, precision, "agrees:" if agrees else "DIFFERS:", *(f"{k} {v:.0e}" for k, v in found.items()))
            print(
                "  sentences a second:", *(f"{k} {v:.0f}" for k, v in speeds(other, preset, splits, sentences).items())
            )
            if device == "cuda":
                print(f"  peak memory: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")
                del other
                torch.cuda.reset_peak_memory_stats()
    sys.exit(not passed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="+", choices=PRESETS)
    parser.add_argument("--device", default="cuda", help="`cpu` tries the script itself")
    parser.add_argument("--sentences", type=int, default=256, help="to time")
    main(**vars(parser.parse_args()))
