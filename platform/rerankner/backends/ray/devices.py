"""The GPUs that torch can use. Ray also counts Apple's, and NVIDIA's where torch has no CUDA or no driver."""

import os
import socket

import torch

from rerankner._errors import InputError
from rerankner.backends.ray.capacity import Workers


class NoCudaError(InputError):
    """The fault of a machine, and not of the work that it was given."""


def usable_gpus() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def device_name() -> str:
    """Of the one that a network goes to in this process."""
    return f"the GPU, {torch.cuda.get_device_name()}" if usable_gpus() else f"the CPU, since {_no_cuda()}"


def take_share(workers: Workers) -> None:
    """Each worker calls it before it works."""
    torch.set_num_threads(workers.threads)
    if workers.gpus and not usable_gpus():
        raise NoCudaError(
            f"A worker on {socket.gethostname()} was given a GPU, but {_no_cuda()}. Mend that, or start that node with "
            "`--num-gpus=0`. For a job that is to use only CPUs, set resources.gpus_per_worker to 0."
        )


def _no_cuda() -> str:
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is built without CUDA"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides any GPU"
    return f"torch finds no GPU with a driver for CUDA {torch.version.cuda}"
