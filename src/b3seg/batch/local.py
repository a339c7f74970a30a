"""Run jobs in this process, scene by scene."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from b3seg.batch.backlog import by_scene
from b3seg.batch.job import Job, Recipe, Results, Say
from b3seg.batch.store import Store, signature
from b3seg.batch.worker import Worker


def in_process(jobs: Sequence[Job], recipe: Recipe, store: Store, say: Say) -> Results:
    """A job that took an earlier run down with it goes last, with its scene, and so holds up no other."""

    def marker(job: Job) -> Path:
        return store.state / f"{job.stamp[:16]}.begun"

    def crashed_at(job: Job) -> int:
        return (signature(marker(job)) or (0, 0))[1]

    worker = Worker(recipe)
    worker.start(store.state, version("b3seg"))
    for own in sorted(by_scene(jobs).values(), key=lambda own: max(map(crashed_at, own))):
        for job in sorted(own, key=crashed_at):
            if crashed_at(job):
                say(f'An earlier run was killed, or crashed, at {job.row.scene}, "{job.row.prompt}"')
            marker(job).touch()
            try:
                outcome = worker.run(job, draft := store.new_draft())
            finally:
                marker(job).unlink(missing_ok=True)
            yield job, outcome, draft
