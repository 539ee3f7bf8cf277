"""A progress bar."""

from typing import TextIO


class Progress:
    """A bar that redraws itself on a terminal, and elsewhere takes a line for each tenth."""

    WIDTH = 30

    def __init__(self, steps: int, stream: TextIO) -> None:
        self.steps, self.done = steps, 0
        self.stream, self.live = stream, stream.isatty()

    def advance(self) -> bool:
        """Count a step, and say whether it is time to draw."""
        self.done += 1
        marks = 100 if self.live else 10
        return self.done * marks // self.steps > (self.done - 1) * marks // self.steps

    def draw(self, note: str) -> None:
        bar = "#" * (self.done * self.WIDTH // self.steps)
        line = f"[{bar:.<{self.WIDTH}}] {self.done * 100 // self.steps:3}%  {note}"
        end = "\r" if self.live and self.done < self.steps else "\n"
        print(line, end=end, file=self.stream, flush=True)

    def erase(self) -> None:
        """Make room for a message."""
        if self.live:
            print("\x1b[K", end="", file=self.stream)
