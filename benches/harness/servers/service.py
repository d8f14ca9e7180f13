"""What Curfew and its peers have in common, so that one workload drives any of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..client import Client, Request
from ..process import Process

# How long the peers keep what they store.
LIFETIME_SECONDS = 3600


@dataclass(frozen=True)
class Service(Client, ABC):
    process: Process

    @abstractmethod
    def get(self, key: str) -> Request: ...

    @abstractmethod
    def put(self, key: str, value: bytes) -> Request:
        """Stores the value with an expiry."""

    @abstractmethod
    def increment(self, key: str) -> Request:
        """Adds one to a counter, which gets an expiry when it is created."""

    def count_in(self, answer: bytes) -> int:
        """The counter's value in the answer to an increment."""
        return int(answer)

    @abstractmethod
    def expires(self, key: str) -> bool: ...

    @contextmanager
    def audited(self) -> Iterator[None]:
        """Fails if, during the block, something went wrong that no status shows."""
        yield
