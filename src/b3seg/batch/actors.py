"""Run jobs on Ray actors. Ray places them; each is handed its next job when it is free."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from b3seg.batch import cluster
from b3seg.batch.backlog import Backlog
from b3seg.batch.job import Ended, Job, Outcome, Recipe, Results, Say
from b3seg.batch.store import Store, discard
from b3seg.batch.worker import Worker
from b3seg.errors import InputError

CORES = 4  # to a worker, unless the user says
_MOST_CORES = 2 * CORES - 1  # as many as a group can have; a GPU's worker leaves the others free
_PATIENCE = 30  # seconds before saying that no worker has started
_PASSED_ON = ("B3SEG_FLOAT32", "OPENBLAS_THREAD_TIMEOUT")


@dataclass(frozen=True)
class OnRay:
    address: str = cluster.LOCAL
    workers: int | None = None
    cores: int | None = None

    def run(self, jobs: Sequence[Job], recipe: Recipe, store: Store, say: Say) -> Results:
        with cluster.connected(self.address):
            import ray

            backlog = Backlog(jobs)
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            sizes = self.sizes(nodes, gpus=recipe.device == "cuda")[: backlog.most_workers]
            say(f"Ray workers: {len(sizes):,}, with {sum(sizes):,} cores in all")
            with closing(_Pool(sizes, recipe, store, say)) as pool:
                yield from pool.run(backlog)

    def sizes(self, nodes: Sequence[Mapping[str, float]], gpus: bool) -> list[int]:
        """The cores of each worker, the largest first so that they find room."""
        sizes = sorted((size for node in nodes for size in self._shares(node, gpus)), reverse=True)
        if self.workers:  # those that do not fit wait, which is what makes a cluster grow
            return list(islice(cycle(sizes or [self.cores or CORES]), self.workers))
        if not sizes:
            raise InputError(
                f"No Ray node has {'a GPU and ' * gpus}{f'{self.cores} cores' if self.cores else 'a core'}. "
                "Change --device or --cores, or give --workers if the cluster grows on demand."
            )
        return sizes

    def _shares(self, node: Mapping[str, float], gpus: bool) -> list[int]:
        if not (cores := int(node.get("CPU", 0))):
            return []
        count = int(node.get("GPU", 0)) if gpus else max(1, cores // (self.cores or CORES))
        size = self.cores or min(max(1, cores // max(count, 1)), _MOST_CORES)
        return [size] * min(count, cores // size)


@dataclass(eq=False)
class _Actor:
    handle: Any
    cores: int
    second_try: bool  # it stands in for one that never started
    loaded: Path | None = None
    task: tuple[Job, Path] | None = None  # with its draft; None until it has started


class _Pool:
    def __init__(self, sizes: Sequence[int], recipe: Recipe, store: Store, say: Say) -> None:
        import ray

        self._ray = ray
        self._kind: Any = ray.remote(Worker)
        self._recipe, self._store, self._say = recipe, store, say
        self._calls: dict[Any, _Actor] = {}
        self._idle: list[_Actor] = []
        for cores in sizes:
            self._start(cores)

    def run(self, backlog: Backlog) -> Results:
        while backlog or self._busy:
            ready, _ = self._ray.wait(list(self._calls), timeout=_PATIENCE)
            if not ready and not self._busy:
                self._say("Waiting for a worker: the cluster is full, or the models are downloading")
            results = [result for call in ready for result in self._answer(call, backlog)]
            self._hand_out(backlog)
            yield from results

    def close(self) -> None:
        for actor in [*self._calls.values(), *self._idle]:
            self._ray.kill(actor.handle)

    @property
    def _busy(self) -> list[Path]:
        return [actor.task[0].scene for actor in self._calls.values() if actor.task]

    def _start(self, cores: int, second_try: bool = False) -> None:
        # Numba would take every core of the node, whatever Ray has granted.
        variables = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"), str(cores))
        variables |= {name: os.environ.get(name, "") for name in _PASSED_ON}
        handle = self._kind.options(
            num_cpus=cores, num_gpus=int(self._recipe.device == "cuda"), runtime_env={"env_vars": variables}
        ).remote(self._recipe)
        self._calls[handle.start.remote(self._store.state, version("b3seg"))] = _Actor(
            handle, cores, second_try
        )

    def _hand_out(self, backlog: Backlog) -> None:
        for actor in list(self._idle):
            if job := backlog.take(actor.loaded, self._busy):
                self._idle.remove(actor)
                actor.loaded, actor.task = job.scene, (job, self._store.new_draft())
                self._calls[actor.handle.run.remote(*actor.task)] = actor

    def _answer(self, call: Any, backlog: Backlog) -> list[Ended]:
        actor = self._calls.pop(call)
        try:
            outcome = self._ray.get(call)
        except self._ray.exceptions.RayError as error:
            self._ray.kill(actor.handle)
            if actor.task is None:
                self._never_started(actor, error)
                return []
            job, draft = actor.task
            self._say(f'A worker died on {job.row.scene}, "{job.row.prompt}". Starting another.')
            self._start(actor.cores)
            discard(draft)
            message = f"{job.row.scene} keeps crashing its worker. Check the file, and the node's memory."
            return [(each, Outcome("error", message), draft) for each in backlog.died(job)]
        self._idle.append(actor)
        if actor.task is None:
            return []
        job, draft = actor.task
        backlog.finished(job)
        return [(job, outcome, draft)]

    def _never_started(self, actor: _Actor, error: Exception) -> None:
        """The others go on without it."""
        refusal = getattr(error, "cause", None)
        if isinstance(refusal, InputError):
            message = str(refusal)
        elif not actor.second_try:
            return self._start(actor.cores, second_try=True)
        else:
            reason = str(error).strip().splitlines()[-1].rstrip(".")
            message = (
                f"A worker could not start: {reason}. Check that each node has b3seg, and memory to spare."
            )
        if not (self._calls or self._idle):
            raise InputError(message)
        self._say(message)
