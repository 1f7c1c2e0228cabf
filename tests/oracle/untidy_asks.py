"""Asks that no well-behaved client library would send."""

import random

from random_cases import SIZES
from steps import Ask, Resource

ODD_SIZES = [[0, 0], [1, 0], [1025, 1], [1024, 4], [6000, 3], [8192, 4]]
BAD_SIZES = [[-1, 1], [1024, -1], [-1024, -1], [8193, 1], [100_000, 1], [1024, 5], [1024, 64]]
COUNTS = [0, 1, 1, 2, 2, 3, 5, 9]


class Asker:
    """Makes the asks of one application. `oddness`, from 0 to 1, scales the chance of each kind of untidiness."""

    def __init__(self, rng: random.Random, oddness: float, shield_racks: bool) -> None:
        self.rng, self.oddness, self.shield_racks = rng, oddness, shield_racks
        self.sizes: dict[tuple[int, int], Resource] = {}
        self.busy_racks: dict[tuple[int, int], set[str]] = {}  # racks with a host that was asked for more than once

    def odd(self, chance: float) -> bool:
        return self.rng.random() < chance * self.oddness

    def size(self) -> Resource:
        if self.odd(0.06):
            return self.rng.choice(BAD_SIZES)
        return self.rng.choice(ODD_SIZES if self.odd(0.15) else SIZES)

    def asks(self, racks: dict[str, str]) -> list[Ask]:
        """The asks of one call; `racks` gives each host's rack. A key may come twice."""
        return [ask for _ in range(self.rng.choice([1, 1, 1, 2, 3])) for ask in self.asks_of_one_key(racks)]

    def asks_of_one_key(self, racks: dict[str, str]) -> list[Ask]:
        priority = self.rng.choice([0, 0, 20] if self.odd(0.2) else [1, 1, 5])
        request_id = -1 if self.odd(0.05) else self.rng.choice([0, 0, 7])
        key = (priority, request_id)
        if key not in self.sizes or self.sizes[key] in BAD_SIZES or self.odd(0.3):
            self.sizes[key] = self.size()
        count = self.rng.choice(COUNTS)
        counts = {place: self.rng.choice(COUNTS) if self.odd(0.35) else count for place in self.places(racks)}
        if self.shield_racks:
            self.shield(key, counts, racks)
        asks: list[Ask] = []
        for place, wanted in counts.items():
            size = self.size() if self.odd(0.15) else self.sizes[key]
            ask: Ask = {"priority": priority, "id": request_id, "resource": size, "count": wanted}
            if place != "*":
                ask["at"] = place
            if self.odd(0.1):
                ask["relax"] = False
            asks.append(ask)
        if self.odd(0.5):
            self.rng.shuffle(asks)
        return asks

    def places(self, racks: dict[str, str]) -> list[str]:
        if self.rng.random() < 0.45:
            return ["*"]
        hosts = self.rng.sample(sorted(racks), self.rng.choice([1, 1, 2]))
        places = [*hosts, *(racks[host] for host in hosts)]
        places = [place for place in places if not self.odd(0.2)]
        if self.odd(0.05):
            places.append(self.rng.choice(["nowhere", "/nowhere"]))
        return places if self.odd(0.12) else [*places, "*"]

    def shield(self, key: tuple[int, int], counts: dict[str, int], racks: dict[str, str]) -> None:
        """FIFO crashes if a run of host grants uses up the rack's count, so keep that at 0 or at least `*`'s."""
        busy = self.busy_racks.setdefault(key, set())
        busy.update(racks[place] for place, count in counts.items() if place in racks and count > 1)
        for rack in sorted(busy):
            anywhere = counts.setdefault("*", self.rng.choice(COUNTS))
            if rack not in counts:
                counts[rack] = self.rng.choice([0, anywhere])
            elif counts[rack]:
                counts[rack] = max(counts[rack], anywhere)
