"""The items that a run knows. An item keeps its row for good, whether or not a log has events of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lird_tf.io.log import Log


@dataclass(frozen=True)
class Catalogue:
    ids: list[str] = field(default_factory=lambda: [""])  # By row. Row 0 is padding.
    names: list[str] = field(default_factory=lambda: [""])  # By row. An item without a name goes by its id.

    @classmethod
    def of(cls, log: Log) -> "Catalogue":
        return cls(log.item_ids, log.names)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {item: row for row, item in enumerate(self.ids)}

    def rows(self, ids: Iterable[str]) -> np.ndarray:
        """0 for an unknown item."""
        return np.array([self._rows.get(item, 0) for item in ids], np.int32)

    def extend(self, ids: list[str], names: list[str] | None = None) -> "Catalogue":
        """New items get the next rows. A known item takes its new name, if it has one."""
        named = dict(zip(self.ids, self.names, strict=True))
        for item, name in zip(ids, names or ids, strict=True):
            named[item] = name if name != item else named.get(item, item)
        return Catalogue(list(named), list(named.values()))

    def renumber(self, log: Log) -> Log:
        """The log with this catalogue's rows, followed by those of its new items."""
        whole = self.extend(log.item_ids, log.names)
        events = log.events._replace(item=whole.rows(log.item_ids)[log.events.item])
        return replace(log, events=events, item_ids=whole.ids, names=whole.names)
