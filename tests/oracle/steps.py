"""The shapes of steps and observations. README.md lists their fields."""

from collections.abc import Callable
from typing import Any, Protocol, TypedDict

Resource = list[int]
Conf = dict[str, str]
Ask = dict[str, Any]
Step = dict[str, Any]
Observation = dict[str, Any]


class Container(TypedDict):
    name: str
    node: str
    resource: Resource
    priority: int
    id: int


class Play(Protocol):
    """Plays one step and returns what Hadoop answered. Fields that are None or empty are left out."""

    def __call__(self, op: str, **fields: object) -> Observation: ...


Case = Callable[[Play], None]
