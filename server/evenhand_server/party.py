"""The two CrypTen parties: the coordinator and the trustee. All that touches CrypTen is here.

Each party adds up its own shares, and one `reveal` opens the total to the coordinator alone. CrypTen's
masks, codec and multiplication are not used; docs/privacy.md says why.
"""

import sys
import threading
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from evenhand_core.shares import Words

# CrypTen 0.4.1's ONNX importer needs parts of torch that no longer exist. Sums never use it.
_CONVERTER = SimpleNamespace(from_onnx=None, from_pytorch=None, from_tensorflow=None, TF_AND_TF2ONNX=False)
sys.modules["crypten.nn.onnx_converter"] = _CONVERTER  # type: ignore[assignment]

import crypten.communicator  # noqa: E402
from crypten.mpc.primitives import ArithmeticSharedTensor  # noqa: E402

COORDINATOR, TRUSTEE = 0, 1
_revealing = threading.Lock()  # CrypTen's communicator is global to the process.


class _OverGrpc(crypten.communicator.Communicator):  # type: ignore[misc]
    """In place of CrypTen's gloo, which has no TLS. A sum needs only `reduce`."""

    def __init__(self, rank: int, exchange: Callable[[Words], Any]) -> None:
        self._rank, self._exchange = rank, exchange

    def get_rank(self) -> int:
        return self._rank

    def get_world_size(self) -> int:
        return 2

    def reduce(self, tensor: torch.Tensor, dst: int) -> torch.Tensor | None:
        received = self._exchange(tensor.numpy())
        return tensor.add_(torch.from_numpy(received)) if self._rank == dst else None


class Total:
    """One party's running total of its shares."""

    def __init__(self, words: int) -> None:
        self._total = _shared(torch.from_numpy(np.zeros(words, np.int64)))

    def add(self, words: Words) -> None:
        self._total.add_(_shared(torch.from_numpy(words)))

    def open_as_coordinator(self, trustee_total: Words) -> Words:
        return self._reveal(COORDINATOR, lambda _: trustee_total).numpy()  # type: ignore[no-any-return]

    def open_as_trustee(self, send: Callable[[Words], object]) -> None:
        self._reveal(TRUSTEE, send)

    def _reveal(self, rank: int, exchange: Callable[[Words], Any]) -> Any:
        with _revealing:
            crypten.communicator.get = lambda: _OverGrpc(rank, exchange)
            return self._total.reveal(dst=COORDINATOR)


def _shared(words: torch.Tensor) -> Any:
    return ArithmeticSharedTensor.from_shares(words, precision=0)
