"""Random numbers that a method draws without moving the backbone's."""

import numpy as np
import torch


class OwnRandom:
    """Inside `with`, torch draws from this stream. The stream outside stays where it was.

    It stands in for torch's default generator, as layers and distributions take no other.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        seed = np.random.SeedSequence(self._default().initial_seed()).generate_state(1)[0]
        self._resting = torch.Generator(device).manual_seed(int(seed)).get_state()

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *_: object) -> None:
        self._swap()

    def _swap(self) -> None:
        generator = self._default()
        active = generator.get_state()
        generator.set_state(self._resting)
        self._resting = active

    def _default(self) -> torch.Generator:
        if self._device.type == "cuda":
            return torch.cuda.default_generators[self._device.index or torch.cuda.current_device()]
        return torch.default_generator
