"""Progress in a notebook, as one line that is written over."""

import sys
import time

_BAR = 24
_PATIENCE_SECONDS = 1.0
_INTERVAL_SECONDS = 0.25


class Line:
    def __init__(self) -> None:
        self._due, self._text = time.monotonic() + _PATIENCE_SECONDS, ""

    def show(self, stages: list[tuple[str, int, int]]) -> None:
        """Each stage has its name, the work done and its total, which is 0 if that is not known."""
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _INTERVAL_SECONDS
            self._write("; ".join(_described(*stage) for stage in stages[:2]) or "Working")

    def clear(self) -> None:
        self._write("")

    def _write(self, text: str) -> None:
        if text != self._text:
            print(f"\r{text:{len(self._text)}}", end="" if text else "\r", file=sys.stderr, flush=True)
            self._text = text


def _described(name: str, done: int, total: int) -> str:
    share = min(done / (total or 1), 1)
    return f"{name} [{'=' * int(_BAR * share):{_BAR}}] {share:.0%}" if total else name


def line() -> Line | None:
    """Elsewhere, the command's own bars go to the process's standard error."""
    return Line() if "ipykernel" in sys.modules and sys.stderr is not sys.__stderr__ else None
