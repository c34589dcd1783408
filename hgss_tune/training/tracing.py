"""Watching every tensor operation of a training, so that no model has to describe itself."""

from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode


class Tracer(TorchDispatchMode):
    def saw(self, operation: Any, inputs: Any, result: Any) -> None:
        """`inputs` is the pair of positional and keyword arguments."""
        raise NotImplementedError

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing here is compiled, and importing the compiler takes seconds

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        self.saw(func, (args, kwargs), result)
        return result
