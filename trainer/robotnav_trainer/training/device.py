"""Which device a run learns on."""

import torch

from robotnav.errors import InputError
from robotnav_trainer.training.settings import TrainSettings


def gpu_is_on_offer(asked: str) -> bool:
    """`asked` is auto, cpu or cuda."""
    if asked == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device. Install its CUDA build, or use --device cpu.")
    return asked != "cpu" and torch.cuda.is_available()


def choose_device(asked: str, settings: TrainSettings) -> torch.device:
    if asked == "cuda" and not settings.suits_a_gpu:
        raise InputError(f"{settings.algo} learns on the CPU only. Leave out --device.")
    return torch.device("cuda" if gpu_is_on_offer(asked) and settings.suits_a_gpu else "cpu")
