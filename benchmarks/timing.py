"""What every benchmark shares: the clock and the table of results."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One measurement."""

    name: str
    value: float
    unit: str
    note: str = ""


def race(*jobs: Callable[[], object], repeats: int = 7, clock: Callable[[], float] = time.process_time) -> list[float]:
    """Each job's best time in seconds, after one run to warm up. The jobs take turns, so drift hits them alike.

    The default clock is CPU time, which a busy machine disturbs least. Pass `time.perf_counter` for work on several
    threads, in another process or on a GPU.
    """

    def once(job: Callable[[], object]) -> float:
        start = clock()
        job()
        return clock() - start

    rounds = [[once(job) for job in jobs] for _ in range(1 + repeats)]
    return [min(times) for times in zip(*rounds[1:], strict=True)]


def seconds(job: Callable[[], object], repeats: int = 7, clock: Callable[[], float] = time.process_time) -> float:
    """The best time of one job, as in `race`."""
    return race(job, repeats=repeats, clock=clock)[0]


def print_table(rows: Iterable[Row]) -> None:
    """Print the rows as a Markdown table."""
    lines = [["Measurement", "Result", "Note"]]
    lines += [[row.name, f"{float(f'{row.value:.3g}'):g} {row.unit}".strip(), row.note] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)), "|")
