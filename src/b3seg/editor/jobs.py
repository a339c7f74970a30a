"""One thread does every command, in the order of arrival. So no two pages or clicks can interleave."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from threading import Condition, Thread

from b3seg.editor.commands import Command, Export, Search
from b3seg.errors import InputError

MOST_WAITING = 32
IDLE_SECONDS = 1.0


@dataclass(eq=False)
class Job:
    ticket: int
    command: Command
    stopped: bool = False  # finish with what there is
    dropped: bool = False  # leave no trace


class Jobs:
    def __init__(self, perform: Callable[[Job], None], idle: Callable[[], None]) -> None:
        self._perform, self._idle = perform, idle
        self._queue: deque[Job] = deque()  # the first is the one being done
        self._changed = Condition()
        self._tickets, self._closed = 0, False
        self._thread = Thread(target=self._run, name="b3seg-editor", daemon=True)
        self._thread.start()

    def submit(self, command: Command) -> int:
        """Queue a command, and return its ticket. Tickets are done in order."""
        with self._changed:
            if command.do == "stop":
                for job in self._queue:
                    job.stopped = True
                return self._tickets
            if len(self._queue) >= MOST_WAITING:
                raise InputError("The editor is still busy with earlier commands. Wait, or press Escape.")
            if self._queue and _cancels(command, (last := self._queue[-1]).command):
                last.stopped = last.dropped = True
            self._tickets += 1
            self._queue.append(Job(self._tickets, command))
            self._changed.notify()
            return self._tickets

    def came_to_nothing(self) -> None:
        """The search in hand has changed nothing. What was meant for its result must not hit another."""
        with self._changed:
            search, *waiting = self._queue
            if waiting and waiting[0].command.do == "undo":
                waiting[0].dropped = True
            elif _starts_afresh(search.command):
                for job in takewhile(lambda job: not _switches(job.command), waiting):
                    job.dropped |= _needs_selection(job.command)

    def close(self) -> None:
        """Stop searching, and finish the commands that were accepted."""
        with self._changed:
            self._closed = True
            for job in self._queue:
                job.stopped = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while self._queue or not self._closed:
            with self._changed:
                woken = self._changed.wait_for(lambda: self._queue or self._closed, IDLE_SECONDS)
            if self._queue:
                self._perform(self._queue[0])
                with self._changed:
                    self._queue.popleft()
            elif not woken:
                self._idle()


def _cancels(command: Command, earlier: Command) -> bool:
    """Undo takes back a search, and a new one a bare click or box, which would not have stayed listed."""
    if not isinstance(earlier, Search):
        return False
    return command.do == "undo" or (_starts_afresh(command) and _starts_afresh(earlier) and not earlier.text)


def _switches(command: Command) -> bool:
    return _starts_afresh(command) or command.do in ("activate", "deselect")


def _needs_selection(command: Command) -> bool:
    if isinstance(command, Export):
        return command.what not in ("scene", "list")
    return command.do not in ("undo", "redo", "flip", "rename", "forget")


def _starts_afresh(command: Command) -> bool:
    return isinstance(command, Search) and command.mode == "new"
