"""Linear layers, dropout and attention, for where torch's own leave most of a CPU idle."""

import ctypes
import platform
import time
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

_CLEARLY_FASTER = 1.5
_LARGE_PRODUCT = 1 << 24  # multiplications. A smaller one does not repay the copies to and from oneDNN
_SMALLEST_POOL = 1 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def linear(states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if not _is_eager_on_cpu(states):
        return functional.linear(states, weight, bias)
    rows = states.reshape(-1, states.shape[-1])
    if torch.is_autocast_enabled("cpu"):
        product = functional.linear(with_round_length(rows.bfloat16()), weight, bias)
    elif len(rows) * weight.numel() >= _LARGE_PRODUCT and _onednn_is_faster():
        product = _onednn_linear(with_round_length(rows), weight, bias)
    else:
        return functional.linear(states, weight, bias)
    return (product if len(product) == len(rows) else product[: len(rows)]).view(*states.shape[:-1], len(weight))


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def joint_linear(states: Tensor, *layers: nn.Linear) -> tuple[Tensor, ...]:
    """Each layer's output, from one product."""
    weight, bias = torch.cat([layer.weight for layer in layers]), torch.cat([layer.bias for layer in layers])
    return torch.split(linear(states, weight, bias), [layer.out_features for layer in layers], dim=-1)


def round_length(length: int, least_step: int = 16) -> int:
    """One of sixteen lengths to each doubling. oneDNN compiles a kernel for every shape that it meets."""
    step = max(least_step, 1 << max(0, length.bit_length() - 5))
    return -(-length // step) * step


def with_round_length(rows: Tensor) -> Tensor:
    spare = round_length(len(rows)) - len(rows)
    return functional.pad(rows, (0, 0, 0, spare)) if spare else rows


def dropout(states: Tensor, share: float, training: bool) -> Tensor:
    """On a CPU, a mask is a stretch of a long one, from a random place. Drawing each anew takes a tenth of a step."""
    if not (training and share and _is_eager_on_cpu(states)):
        return functional.dropout(states, share, training)
    size = states.numel()
    pool = _mask_pool(share, states.dtype, max(_SMALLEST_POOL, 2 << size.bit_length()))
    start = int(torch.randint(len(pool) - size, ()))
    return states * pool[start : start + size].view(states.shape)


@cache
@torch.inference_mode(False)
def _mask_pool(share: float, dtype: torch.dtype, size: int) -> Tensor:
    kept = torch.rand(size, generator=torch.Generator().manual_seed(0)) >= share
    return (kept / (1 - share)).to(dtype)


def attention(queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None, dropped: float = 0) -> Tensor:
    """Each is [..., position, width]. A CPU's fused kernel has no dropout, and is slow in bfloat16."""
    if not queries.is_cpu or (queries.dtype == torch.float32 and not dropped and _is_eager_on_cpu(queries)):
        return functional.scaled_dot_product_attention(queries, keys, values, visible, dropped)
    scores = (queries * int(queries.shape[-1]) ** -0.5) @ keys.transpose(-1, -2)
    if visible is not None:
        scores = scores + torch.where(visible, 0.0, -torch.inf).to(scores.dtype)
    return dropout(scores.softmax(-1), dropped, training=dropped > 0) @ values


def keep_freed_memory() -> None:
    """Or glibc would give each step's activations back to the system, and the next step would wait for new pages."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it takes
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)


@cache
def bfloat16_is_faster() -> bool:
    """As it is with AMX or AVX-512 BF16, unless the system keeps them from us. Other CPUs would emulate it."""
    if not (torch.cpu._is_amx_tile_supported() or torch.cpu._is_avx512_bf16_supported()):
        return False
    in_full = _seconds(_onednn_linear if _onednn_is_faster() else functional.linear, torch.float32)
    return _CLEARLY_FASTER * _seconds(functional.linear, torch.bfloat16) < in_full


@cache
def _onednn_is_faster() -> bool:
    """Torch multiplies float32 with MKL, which keeps its AVX-512 kernels for Intel's CPUs."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512" or not torch.backends.mkldnn.is_available():
        return False
    return _CLEARLY_FASTER * _seconds(_onednn_linear, torch.float32) < _seconds(functional.linear, torch.float32)


def _onednn_linear(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return functional.linear(rows.to_mkldnn(), weight, bias).to_dense()


@torch.no_grad()
def _seconds(product: Callable[[Tensor, Tensor, None], Tensor], dtype: torch.dtype) -> float:
    """The best of several tries, so that other programs do not decide."""
    rows, weight, times = torch.ones(512, 768, dtype=dtype), torch.ones(384, 768, dtype=dtype), []
    for _ in range(8):
        start = time.perf_counter()
        product(rows, weight, None)
        times.append(time.perf_counter() - start)
    return min(times)


def _is_eager_on_cpu(states: Tensor) -> bool:
    return states.is_cpu and not torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
