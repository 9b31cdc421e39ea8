"""Choosing a device, and saying which one a figure came from."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from crfner.errors import CrfnerError
from crfner.machine import processor_name


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is a CUDA GPU if there is one, else the CPU; otherwise any name torch knows."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.ones(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise CrfnerError(f"torch cannot use the device {name!r} here; try cpu") from error
    return device


def describe_hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type != "cpu":
        return device.type
    threads = torch.get_num_threads()
    return f"{processor_name()}, {threads} thread{'s' * (threads != 1)}"


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
