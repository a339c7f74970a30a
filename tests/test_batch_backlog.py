from pathlib import Path

from b3seg.batch.backlog import Backlog
from b3seg.batch.job import Job, Row

A, B, C = map(Path, "abc")


def backlog(**counts):
    return Backlog(Job(Row(name, str(k)), scene=Path(name)) for name, n in counts.items() for k in range(n))


def test_a_worker_keeps_to_its_scene_and_the_largest_is_opened_first():
    jobs = backlog(a=1, b=2, c=9)
    assert [jobs.take(None, []).scene, jobs.take(None, [C]).scene, jobs.take(B, [C]).scene] == [C, B, B]
    assert jobs.take(B, [C]).scene == A


def test_a_scene_is_shared_only_if_much_of_it_is_left():
    few, many = backlog(a=3), backlog(a=12)
    assert (few.most_workers, many.most_workers) == (1, 4)
    assert few.take(None, []) and few.take(None, [A]) is None
    assert [bool(many.take(None, [A] * busy)) for busy in range(5)] == [True] * 4 + [False]


def test_a_job_gets_a_second_try_and_a_scene_that_only_crashes_is_given_up():
    jobs, lost = backlog(a=5, b=1), []
    while (job := jobs.take(A, [])).scene == A:
        lost.append([each.row.prompt for each in jobs.died(job)])
    assert lost == [[], ["0"], [], ["1", "2", "3", "4"]] and not jobs


def test_a_scene_that_works_in_between_is_kept():
    jobs, lost = backlog(a=6), []
    while jobs:
        if int((job := jobs.take(A, [])).row.prompt) % 2:
            jobs.finished(job)
        else:
            lost += [each.row.prompt for each in jobs.died(job)]
    assert lost == ["0", "2", "4"]
