"""The workers that train one network together. Each runs the same code, and they meet at these calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import distributed, nn

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Team:
    """With more than one worker, torch's default process group has to be there."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def from_lead(self, value: _Value) -> _Value:
        box = [value if self.leads else None]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]  # type: ignore[return-value]

    def gather(self, value: _Value) -> list[_Value]:
        """Everyone's, by rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def map(self, work: Callable[[Sequence[_Item]], list[_Value]], items: Sequence[_Item]) -> list[_Value]:
        """Each works on a share of the items, and all get all the results."""
        shares = self.gather(work(items[self.rank :: self.size]))
        return [shares[index % self.size][index // self.size] for index in range(len(items))]

    def sum_gradients(self, parameters: Sequence[nn.Parameter]) -> None:
        """One that nobody has a gradient for keeps none, so that AdamW leaves it alone, as it would on one worker."""
        if self.size == 1:
            return
        used, sums = self.gather([parameter.grad is not None for parameter in parameters]), []
        for parameter, *uses in zip(parameters, *used, strict=True):
            if any(uses):
                parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
                sums.append(distributed.all_reduce(parameter.grad, async_op=True))
        for each in sums:
            each.wait()


ALONE = Team()
