"""Which job a free worker takes, and what becomes of one whose worker died."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from pathlib import Path

from b3seg.batch.job import Job

ATTEMPTS = 2
HOPELESS = 2  # jobs of one scene that are given up in a row, before the rest of it is
SHARE = 3  # jobs that make it worth loading and surveying a scene once more


class Backlog:
    def __init__(self, jobs: Iterable[Job]) -> None:
        self._waiting = {scene: deque(own) for scene, own in by_scene(jobs).items()}
        self._unopened = deque(sorted(self._waiting, key=lambda scene: -len(self._waiting[scene])))
        self._deaths = Counter[Job]()
        self._given_up = Counter[Path]()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    @property
    def most_workers(self) -> int:
        """More would stay idle."""
        return sum(max(1, len(jobs) // SHARE) for jobs in self._waiting.values())

    def take(self, loaded: Path | None, busy: Sequence[Path]) -> Job | None:
        """From the scene that it has `loaded`; or a new one; or one with too much for its `busy` workers."""
        if loaded is not None and loaded in self._waiting:
            return self._pop(loaded)
        while self._unopened:
            if (scene := self._unopened.popleft()) in self._waiting:
                return self._pop(scene)
        workers = Counter(busy)
        shares = {
            scene: (len(jobs) + workers[scene]) / (workers[scene] + 1)
            for scene, jobs in self._waiting.items()
        }
        worth = [scene for scene in shares if not workers[scene] or shares[scene] >= SHARE]
        return self._pop(max(worth, key=shares.__getitem__)) if worth else None

    def finished(self, job: Job) -> None:
        del self._given_up[job.scene]

    def died(self, job: Job) -> list[Job]:
        """The jobs that are given up. If there are none, this one waits again."""
        self._deaths[job] += 1
        if self._deaths[job] < ATTEMPTS:
            self._waiting.setdefault(job.scene, deque()).appendleft(job)
            self._unopened.appendleft(job.scene)
            return []
        self._given_up[job.scene] += 1
        return [job, *(self._waiting.pop(job.scene, ()) if self._given_up[job.scene] >= HOPELESS else ())]

    def _pop(self, scene: Path) -> Job:
        job = self._waiting[scene].popleft()
        if not self._waiting[scene]:
            del self._waiting[scene]
        return job


def by_scene(jobs: Iterable[Job]) -> dict[Path, list[Job]]:
    """Within a scene, those with one camera go together, since they share its pictures."""
    groups: dict[Path, list[Job]] = {}
    for job in jobs:
        groups.setdefault(job.scene, []).append(job)
    return {
        scene: sorted(own, key=lambda job: (job.row.cameras, job.row.view)) for scene, own in groups.items()
    }
