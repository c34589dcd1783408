"""What a training shares with the rest of its process, which may be a user's script or notebook."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def seed_generators(seed: int, device: torch.device) -> None:
    """Python's and NumPy's too, as a plugin may draw from them."""
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)  # torch.manual_seed would reach every GPU
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


@contextmanager
def borrowed(device: str, threads: int) -> Iterator[None]:
    """Inside, torch is set up for training. Afterwards the process is as it was."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    own_threads, own_dtype = torch.get_num_threads(), torch.get_default_dtype()
    gpus = [torch.cuda.current_device()] if device == "cuda" else []
    try:
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)
        with torch.random.fork_rng(gpus), torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(own_threads)
        torch.set_default_dtype(own_dtype)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
