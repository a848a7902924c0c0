"""Which of a path's frames are stored, as ranges of `seq` for each boot. Gaps and receipts both come from these."""

from bisect import bisect_right

KEPT_BOOTS = 4
KEPT_RANGES = 32
LONGEST_GAP = 1_000_000  # a longer jump is a new numbering, not a loss

Ranges = list[list[int]]  # [first, last], ascending
Numbering = dict[int, Ranges]


def add(numbering: Numbering, boot: int, seq: int, duplicate: bool = False) -> int:
    """Note a stored frame. Returns how many frames it skipped, or -1 if it is one that was skipped before."""
    ranges = numbering.get(boot)
    if ranges is None:
        numbering[boot] = [[seq, seq]]
        return 0
    if seq == ranges[-1][1] + 1:
        ranges[-1][1] = seq
        return 0
    place = bisect_right(ranges, seq, key=lambda span: span[0])
    if place and seq <= ranges[place - 1][1]:
        if not duplicate:  # the node has restarted, and uses its numbers again
            ranges[:] = [[seq, seq]]
        return 0
    skipped = seq - ranges[-1][1] - 1 if place == len(ranges) else -1 if place else 0
    _insert(ranges, place, seq)
    return 0 if duplicate or skipped > LONGEST_GAP else skipped


def _insert(ranges: Ranges, place: int, seq: int) -> None:
    span = [seq, seq]
    if place < len(ranges) and ranges[place][0] == seq + 1:
        span[1] = ranges.pop(place)[1]
    if place and ranges[place - 1][1] == seq - 1:
        place -= 1
        span[0] = ranges.pop(place)[0]
    ranges.insert(place, span)


def trim(numbering: Numbering) -> None:
    """Forget the oldest boots and ranges. Do so only after their receipts, or a node would resend for ever."""
    while len(numbering) > KEPT_BOOTS:
        del numbering[next(iter(numbering))]
    for ranges in numbering.values():
        del ranges[:-KEPT_RANGES]
