"""Resource quantities, and the packed form that the books are kept in.

Events name their quantities: `{"vcore": 500}`. State holds an `Amount`, one Python integer with a
signed 96-bit lane per resource type, so adding, subtracting and comparing whole vectors is one
integer operation. Lane 0 is `count`, which makes a plain number an amount too. Lanes are handed out
in order of first use, so an amount means something only beside the `Units` of its state.
"""

from collections.abc import Iterable

Quantities = dict[str, int]
Amount = int
Mask = int  # the sign bit of each lane of interest

COUNT = "count"
SECOND_NS = 1_000_000_000
MAX_QUANTITY = 2**63 - 1

LANE_BITS = 96  # room for 2**32 int64 values to be summed without spilling
_HALF = 1 << (LANE_BITS - 1)
_LANE = (1 << LANE_BITS) - 1


class Units:
    """The resource types that one history has used, and the lane of each."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.shifts: dict[str, int] = {}
        self._by_name: list[tuple[str, int]] = []
        self.signs: Mask = 0  # adding this makes every lane non-negative, so that none borrows
        self._last_packed: Quantities = {}
        self._last_amount: Amount = 0
        for name in (COUNT, *names):
            self.shift(name)

    def shift(self, name: str) -> int:
        if name not in self.shifts:
            self.shifts[name] = len(self.shifts) * LANE_BITS
            self._by_name = sorted(self.shifts.items())
            self.signs |= _HALF << self.shifts[name]
        return self.shifts[name]

    def pack(self, quantities: Quantities) -> Amount:
        if quantities == self._last_packed:  # a job's pods arrive together, and can share one number
            return self._last_amount
        amount, shifts = 0, self.shifts
        for name, value in quantities.items():
            amount += value << (shifts.get(name) or self.shift(name))
        self._last_packed, self._last_amount = quantities.copy(), amount
        return amount

    def unpack(self, amount: Amount) -> Quantities:
        """The non-zero quantities, by name."""
        lifted, quantities = amount + self.signs, {}
        for name, shift in self._by_name:
            if value := (lifted >> shift & _LANE) - _HALF:
                quantities[name] = value
        return quantities

    def get(self, amount: Amount, name: str) -> int:
        shift = self.shifts.get(name)
        return 0 if shift is None else ((amount + self.signs) >> shift & _LANE) - _HALF

    def largest_share(self, amount: Amount, wholes: Quantities) -> float:
        """Over the types of `wholes`. Anything of nothing counts as all of it."""
        lifted, shifts, largest = amount + self.signs, self.shifts, 0.0
        for name, whole in wholes.items():
            if name in shifts and (part := (lifted >> shifts[name] & _LANE) - _HALF) > 0:
                share = part / whole if whole else 1.0
                largest = max(largest, share)
        return largest

    @staticmethod
    def total(amount: Amount) -> int:
        """The sum over types, of an amount with nothing negative in it."""
        return amount % _LANE

    def mask(self, names: Iterable[str]) -> Mask:
        return sum(_HALF << self.shift(name) for name in names)

    def positive(self, amount: Amount) -> Mask:
        """The lanes that are above zero."""
        return ~(self.signs - amount) & self.signs

    def fits(self, size: Amount, room: Amount, lanes: Mask) -> bool:
        """Whether `size <= room` in each of the lanes."""
        return (room - size + self.signs) & lanes == lanes

    def larger(self, one: Amount, other: Amount) -> Amount:
        """In each type."""
        from_other = (self.positive(other - one) >> (LANE_BITS - 1)) * _LANE
        return ((one + self.signs) & ~from_other | (other + self.signs) & from_other) - self.signs

    def has_room(self, size: Amount, room: Amount) -> bool:
        """Whether it fits in the types that it uses, however overdrawn the others are."""
        signs = self.signs
        short = ~(room - size + signs) & signs
        return not short or not short & self.positive(size)


def to_ns(seconds: float) -> int:
    return round(seconds * SECOND_NS)
