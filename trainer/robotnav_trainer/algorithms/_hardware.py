"""All that differs between learning on a CPU and on a GPU."""

from collections.abc import Callable

import torch
from torch import Tensor

Update = Callable[[], dict[str, Tensor]]
_EAGER_CALLS = 3


def use_one_thread() -> None:
    torch.set_num_threads(1)  # more threads per product only slow such small ones
    torch.set_flush_denormal(True)


def fastest_precision(device: torch.device) -> torch.dtype:
    """For the learner's matrix products. bfloat16 is three times faster in hardware, and far slower without."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def in_precision(device: torch.device, precision: torch.dtype) -> torch.autocast:
    # No cache: it would hold weights from before the optimiser's step.
    return torch.autocast(device.type, torch.bfloat16, precision != torch.float32, cache_enabled=False)


class CudaGraph:
    """Calls `update` a few times, then replays its kernels as one launch that the host does not wait for."""

    def __init__(self, update: Update) -> None:
        self._update, self._calls = update, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self) -> dict[str, Tensor]:
        self._calls += 1
        if self._calls <= _EAGER_CALLS:  # on the capturing stream, as PyTorch asks
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                metrics = self._update()
            torch.cuda.current_stream().wait_stream(self._stream)
            return metrics
        if self._calls == _EAGER_CALLS + 1:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._metrics = self._update()
        self._graph.replay()
        return self._metrics
