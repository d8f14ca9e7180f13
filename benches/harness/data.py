"""Keys and values, the same on every run."""

import base64
import random
from dataclasses import dataclass

SMALL = 310
MIB = 1024 * 1024


@dataclass(frozen=True)
class Keys:
    """`count` keys: the prefix and a number of seven digits or more."""

    prefix: str
    count: int

    @property
    def template(self) -> str:
        """Read alike by Python's `%` and Lua's `string.format`."""
        return f"{self.prefix}%07d"

    def names(self) -> list[str]:
        template = self.template
        return [template % number for number in range(self.count)]

    def shuffled(self) -> list[str]:
        return random.Random(0).sample(self.names(), self.count)

    def skewed(self, draws: int) -> list[str]:
        """Zipf's law: the nth key is drawn 1/n times as often as the first."""
        weights = [1 / rank for rank in range(1, self.count + 1)]
        return random.Random(0).choices(self.names(), weights, k=draws)


def working_set(size: int) -> Keys:
    """10,000 keys, or as many as hold 32 MB of values of this size, and at least 32."""
    return Keys("item:", max(32, min(10_000, 32_000_000 // size)))


def value_of(size: int, seed: int = 0) -> bytes:
    """Random text that needs no escaping in JSON."""
    return base64.urlsafe_b64encode(random.Random(seed).randbytes(size))[:size]
