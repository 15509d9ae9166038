"""The memory that judging needs, which grows with the groups and days and cannot go to disk."""

from scoresweep.core.errors import InputError
from scoresweep.engine.budget import PROCESS_BYTES, Budget, size_text
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.workflows.watch.daily_counts import Cells
from scoresweep.workflows.watch.question import WatchQuestion
from scoresweep.workflows.watch.score_blocks import coarse_block_count

# These are measured peaks, with a margin.
_BYTES_PER_CELL = 500
"""For each day of each group, with rows or without."""
_BYTES_PER_CELL_AND_THRESHOLD = 120
_BYTES_PER_BLOCK = 140
_BYTES_PER_CHECK = 4000
"""Its verdict, and its entries in a job's files. These come after the days are judged."""


def check_memory(cells: Cells, groups: GroupedResult, question: WatchQuestion) -> None:
    """Refuse groups that cannot be judged within the memory limit."""
    series_count, days = cells.shape
    threshold_count = 2 if question.thresholds is None else len(question.thresholds)
    cell_bytes = _BYTES_PER_CELL + threshold_count * _BYTES_PER_CELL_AND_THRESHOLD
    block_bytes = coarse_block_count(groups.counts["rows"]) * _BYTES_PER_BLOCK
    series_bytes = max(days * cell_bytes, (3 + threshold_count) * _BYTES_PER_CHECK)
    needed = PROCESS_BYTES + series_count * series_bytes + block_bytes
    limit = Budget.of(question.query.options).limit
    if needed > limit:
        judged = f"{series_count - 1:,} groups" if series_count > 1 else "all rows"
        raise InputError(
            f"Judging {judged} over {days:,} days needs about {size_text(needed)} of memory, and "
            f"the limit is {size_text(limit)}. Give that as memory_limit (--memory-limit), or "
            "fewer groups (--by), or fewer days (--last)."
        )
