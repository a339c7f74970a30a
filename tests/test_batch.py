"""`b3seg batch` in this process, with a stand-in for the networks."""

import csv
import itertools
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import batch_stand_in
import numpy as np
import pytest
from batch_stand_in import LABELS, SCENE
from selections import ring

from b3seg import InputError
from b3seg.batch import store
from b3seg.batch.job import Recipe
from b3seg.batch.worker import Worker
from b3seg.cli import main


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HF_HUB_DISABLE_PROGRESS_BARS", "0")  # so that --quiet does not outlast a test
    batch_stand_in.install(monkeypatch.setitem)
    SCENE.save("a.ply")
    SCENE.save("b.ply")


@pytest.fixture
def run(capsys):
    """Runs these rows, or else the arguments alone."""

    def run(*rows, line="batch jobs.csv -o out", more=""):
        if rows:
            Path("jobs.csv").write_text("\n".join(["scene,prompt,all,cameras,view", *rows]), encoding="utf-8")
        status = main([*shlex.split(f"{line} {more}"), "--json"])
        out, err = capsys.readouterr()
        facts, asked = json.loads(out), []
        for log in sorted(Path().rglob("log.txt")):
            asked += [entry.split("\t")[0] for entry in log.read_text(encoding="utf-8").splitlines()]
            log.unlink()
        jobs = facts.get("jobs", [])
        folders = [job["output"] and Path("out", job["output"]) for job in jobs]
        statuses = [job["status"] for job in jobs]
        return SimpleNamespace(**locals())

    return run


def results():
    with Path("out/results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def write_cameras(*views, shift=0):
    listed = [
        {"img_name": name, "width": 160, "height": 120, "fx": 99, "fy": 99}
        | {"position": (camera.position + shift).tolist(), "rotation": camera.world_from_camera.tolist()}
        for name, camera in zip(views, ring(4), strict=False)
    ]
    Path("cams.json").write_text(json.dumps(listed))


def touch(path):
    os.utime(path, ns=(1, Path(path).stat().st_mtime_ns + 10**10))


def test_each_job_is_what_segment_writes_and_a_scene_opens_once(run):
    ran = run("a.ply,red", "b.ply,blue", "a.ply,ball,yes", "./a.ply,red", more="--label-column")
    assert (ran.status, ran.asked) == (
        0,
        ["a.ply open", "a.ply red", "a.ply ball", "b.ply open", "b.ply blue"],
    )
    for folder, arguments in zip(ran.folders, ["a.ply red", "b.ply blue", "a.ply ball --all"], strict=True):
        alone = run(line=f"segment {arguments} -o alone --overwrite --label-column --quiet").facts
        assert names(folder) == sorted([*names(Path("alone")), "job.json"])
        for path in [*Path("alone").glob("*.ply"), Path("alone/labels.npy")]:
            assert (folder / path.name).read_bytes() == path.read_bytes()
    assert ran.jobs[2]["objects"] == [
        each | {"file": str(folder / Path(each["file"]).name)} for each in alone["objects"]
    ]
    assert [list(row.values())[:5] for row in results()] == [
        ["a.ply", "red", "done", "0.900", "50"],
        ["b.ply", "blue", "done", "0.700", "50"],
        ["a.ply", "ball", "done", "0.700", "150"],
    ]


def test_failures_stay_in_their_rows_and_only_errors_run_again(run):
    Path("bad.ply").write_text("ply\nbroken")
    rows = (
        "bad.ply,red",
        "gone.ply,red",
        "a.ply,bug",
        "a.ply,ghost",
        "a.ply,yeti",
        "a.ply,red,,gone.json",
        "a.ply,red",
    )
    ran = run(*rows)
    assert (ran.status, ran.facts["status"]) == (2, "error") and "ZeroDivisionError" in ran.err
    assert ran.statuses == ["error"] * 3 + ["not_found"] * 2 + ["error", "done"]
    assert "gone.ply: there is no such file" in results()[1]["message"] and results()[1]["output"] == ""
    assert names(ran.folders[3]) == ["job.json", "not-found.png"]
    SCENE.save("bad.ply", overwrite=True)
    assert run().asked == ["bad.ply open", "bad.ply red", "a.ply open", "a.ply bug"]
    ran = run("a.ply,ghost", "a.ply,red")
    assert (ran.status, ran.facts["status"], ran.asked, len(results())) == (3, "not-found", [], 2)


def test_names_are_safe_distinct_and_outlast_other_rows_and_a_move(run, monkeypatch):
    write_cameras("x", "y")
    for path in ("one/scene.ply", "two/scene.ply", "two/A.ply", "con.ply"):
        SCENE.save(path)
    rows = [f"{scene},red" for scene in ("a.ply", r"two\A.ply", "one/scene.ply", "two/scene.ply", "con.ply")]
    rows += [f"a.ply,{rest}" for rest in ("Red", "red,1", "x red", "x-red", "../.. red", "con", "红 red")]
    rows += ["a.ply,red,,cams.json,x", "a.ply,red,,cams.json,y", f"a.ply,{'long ' * 99}red"]
    outputs = [job["output"] for job in run(*rows).jobs]
    assert len({name.casefold() for name in outputs}) == len(rows)
    assert all(re.fullmatch(r"[\w-]{1,64}/[\w-]{1,64}", name) for name in outputs)
    assert re.fullmatch(r"one_\w{10}/red", outputs[2]) and "con" not in outputs[10].split("/")
    monkeypatch.chdir("..")
    monkeypatch.chdir(Path("project").rename("moved").resolve())
    ran = run("b.ply,red", *rows[::-1])
    assert [job["output"] for job in ran.jobs[:0:-1]] == outputs and ran.asked == ["b.ply open", "b.ply red"]


def test_what_changed_is_done_again(run, monkeypatch):
    write_cameras("x", "y")
    SCENE.save("trained/point_cloud/iteration_7/point_cloud.ply")
    SCENE.save("packed.sog", warn=False)
    with zipfile.ZipFile("packed.sog") as archive:
        archive.extractall("sog")
    first = run("a.ply,red", "b.ply,red,,cams.json", "trained,red", "sog,red")

    def redone(more=""):
        return [entry.split()[0] for entry in run(more=more).asked if "open" not in entry]

    assert first.status == 0 and redone() == redone("--device cpu --max-views 6") == []
    touch("a.ply")
    assert redone() == ["a.ply"]
    write_cameras("x", "y", shift=0.1)
    assert redone() == ["b.ply"]
    SCENE.save("trained/point_cloud/iteration_30/point_cloud.ply")
    assert redone() == ["point_cloud.ply"]
    touch("sog/scales.webp")
    assert redone() == ["meta.json"]
    (first.folders[0] / "labels.npy").unlink()
    assert redone() == ["a.ply"]
    assert len(redone("--overwrite")) == len(redone("--seed 1")) == len(redone("--seed 1 --prior 2")) == 4
    monkeypatch.setattr("b3seg.batch.plan.version", lambda _: "9")
    assert len(redone("--seed 1 --prior 2")) == 4


def test_a_view_that_lost_its_zeros(run):
    write_cameras("001.jpg", "left/02", "right/002")
    ran = run(*(f"a.ply,red,,cams.json,{view}" for view in ("1", "001", "", "2", "3")))
    assert ran.asked == ["a.ply open", "a.ply red 001.jpg"] and ran.statuses == ["done", "error", "error"]
    assert "may be left/02 or right/002" in ran.jobs[1]["message"] and "no view '3'" in ran.jobs[2]["message"]
    assert run(more="--policy cameras").asked[0] == "a.ply open 001.jpg left/02 right/002"


def test_only_its_own_files_are_replaced(run):
    (folder,) = run("a.ply,red").folders
    (folder / "notes.txt").write_text("mine")
    (folder / "red.ply").write_text("edited")
    assert run().asked == []
    ran = run(more="--seed 1")
    assert ran.status == 2 and "red.ply is not as batch wrote it" in ran.jobs[0]["message"]
    assert (folder / "rest.ply").is_file() and run(more="--format glb --no-rest").status == 0
    assert [name for name in names(folder) if name.startswith(("n", "red", "rest"))] == [
        "notes.txt",
        "red.glb",
        "red.ply",
    ]
    assert (folder / "red.ply").read_text() == "edited"
    assert run(more="--overwrite").status == 0 and (folder / "red.ply").read_bytes()[:3] == b"ply"
    assert (folder / "notes.txt").read_text() == "mine" and not (folder / "red.glb").exists()
    assert "is a result that this batch may replace" in run(f"{folder}/rest.ply,red").jobs[0]["message"]
    assert "is an input" in run(line="batch out/results.csv -o out --overwrite").err
    Path("index.html").write_text("mine")
    assert "index.html already exists" in run(line="batch jobs.csv -o .").err


def test_a_file_that_was_cut_short_is_told_of_and_an_empty_one_made_again(run):
    (folder,) = run("a.ply,red").folders
    whole = (folder / "red.ply").read_bytes()
    os.truncate(folder / "red.ply", 99)
    ran = run()
    assert ran.asked == [] and "red/red.ply was edited or cut short" in results()[0]["message"] in ran.err
    os.truncate(folder / "red.ply", 0)
    assert (run().status, (folder / "red.ply").read_bytes(), results()[0]["message"]) == (0, whole, "")


def test_a_kill_at_any_step_of_a_move_loses_nothing(run, monkeypatch):
    run("a.ply,ball,yes", more="--format glb")
    Path("out").rename("before")

    class Killed(BaseException):
        pass

    for last in itertools.count():
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("before", "out")
        steps = itertools.count()

        def mortal(step, last=last, steps=steps):
            def take(path, *more, **named):
                if sys._getframe(1).f_code.co_name == "_move" and next(steps) >= last:
                    raise Killed
                return step(path, *more, **named)

            return take

        with monkeypatch.context() as patch:
            patch.setattr(Path, "unlink", mortal(Path.unlink))
            patch.setattr(Path, "replace", mortal(Path.replace))
            try:
                run()
                break
            except Killed:
                Path("log.txt").unlink()
        ran = run()
        assert (ran.status, ran.asked) == (0, []) and not list(Path("out").rglob("*.glb"))
        assert np.array_equal(np.load(ran.folders[0] / "labels.npy"), LABELS)
    assert last == 17


def test_a_job_that_kills_the_process_goes_last_next_time(run):
    Path("jobs.csv").write_text("scene,prompt\na.ply,red\na.ply,flaky\na.ply,blue\nb.ply,red")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent), "BATCH_STAND_IN": "1"}
    program = "import batch_stand_in, b3seg.cli; b3seg.cli.main('batch jobs.csv -o out'.split())"
    assert subprocess.run([sys.executable, "-c", program], env=environment, check=False).returncode
    Path("log.txt").unlink()
    ran = run()
    assert ran.asked == ["b.ply open", "b.ply red", "a.ply open", "a.ply blue", "a.ply flaky"]
    assert ran.status == 0 and names(Path("out/.b3seg-batch")) == ["drafts", "lock"]


def test_ctrl_c_keeps_what_is_done(run, monkeypatch):
    whole = batch_stand_in.Segmenter.segment

    def segment(self, text, **start):
        if text == "green":
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt as error:
                raise SystemError from error  # as compiled code does
        return whole(self, text, **start)

    with monkeypatch.context() as patch:
        patch.setattr(batch_stand_in.Segmenter, "segment", segment)
        assert run("a.ply,red", "a.ply,green", "a.ply,blue").status == 130
    assert [row["status"] for row in results()] == ["done", "pending", "pending"]
    assert run().asked == ["a.ply open", "a.ply green", "a.ply blue"]


def test_a_second_batch_in_the_folder_is_refused(run):
    with store.Store(Path("out"), False).held([]):
        ran = run("a.ply,red")
    assert (ran.status, ran.asked) == (2, []) and "Another b3seg batch is writing in out" in ran.err


def test_results_that_a_spreadsheet_holds_open(run, monkeypatch):
    def replace(path, target, move=Path.replace):
        if target.name == "results.csv":
            raise PermissionError(13, "Access is denied")
        return move(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        ran = run("a.ply,red", "a.ply,blue")
    assert ran.status == 2 and "The jobs are saved" in ran.err
    assert run().asked == [] and len(results()) == 2


def test_text_stays_text_and_the_doubtful_come_first(run):
    prompts = ["=1+1 red", "<script>x</script> green", "@a; =b blue", "ghost"]
    ran = run(*(f"a.ply,{prompt}" for prompt in prompts), "-<i>.ply,+red")
    assert [job["prompt"] for job in ran.jobs[:4]] == prompts
    assert [row["prompt"] for row in results()][::2] == ["'=1+1 red", "'@a;' =b blue", "'+red"]
    assert results()[4]["scene"] == "'-<i>.ply"
    page = Path("out/index.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<i>" not in page and "&lt;script&gt;x" in page
    pictures = [Path("out", source) for source in re.findall(r'src="(.*?)"', page)]
    assert [path.parent for path in pictures] == ran.folders[3::-1] and all(map(Path.is_file, pictures))


def test_patterns_and_prompts(run):
    SCENE.save("deep/take[1].ply")
    Path("red").mkdir()  # as `b3seg segment` leaves
    ran = run(line="batch **/*.ply red 'big blue' -o out")
    assert [(job["scene"], job["prompt"]) for job in ran.jobs] == list(
        itertools.product(["a.ply", "b.ply", "deep/take[1].ply"], ["red", "big blue"])
    )
    for line in ("**/*.ply red 'big blue'", "a.ply b.ply deep/take[1].ply --prompt red --prompt 'big blue'"):
        again = run(line=f"batch {line} -o out --quiet")
        assert (again.jobs, again.asked, again.err) == (ran.jobs, [], "")
    assert run(r"deep\*.ply,red", "*.spz,red").statuses == ["done", "error"]


def test_a_warning_if_the_rests_will_not_fit(run, monkeypatch):
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: SimpleNamespace(free=Path("a.ply").stat().st_size + 1)
    )
    assert "--no-rest" not in run("a.ply,red").err and "--no-rest" in run("b.ply,red", "b.ply,blue").err


def test_a_worker_on_another_disk_or_release_refuses():
    with pytest.raises(InputError, match="does not see elsewhere"):
        Worker(Recipe()).start(Path("elsewhere/state"), "9")
    with pytest.raises(InputError, match="Install 9 there"):
        Worker(Recipe()).start(Path(), "9")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.ply", "Say what to cut out"),
        ("jobs.csv red", "jobs.csv is a table"),
        ("gone.csv", "there is no such file"),
        ("a.ply red --format obj", "There is no format"),
        ("a.ply red --workers 2", "are for Ray"),
        ("a.ply red --ray head", '--ray is "head"'),
        ("a.ply red --ray ray://head:10001", "Give HOST:PORT"),
    ],
)
def test_refusals_leave_no_trace(run, line, cause):
    ran = run(line=f"batch {line} -o out")
    assert ran.status == 2 and cause in ran.facts["message"] and not Path("out").exists()


def test_without_ray_only_its_option_is_refused(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    ran = run("a.ply,red", more="--ray")
    assert ran.status == 2 and 'pip install ".[ray]"' in ran.err and not Path("out").exists()
    assert run().status == 0


def test_ray_needs_no_address_and_one_that_is_dead_is_refused(run, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert (
            "No Ray cluster answers"
            in run("a.ply,red", more=f"--ray 127.0.0.1:{unused.getsockname()[1]}").err
        )
    run()
    addresses = []
    monkeypatch.setattr("b3seg.batch.cluster.check_address", addresses.append)
    for line in (
        "--ray jobs.csv -o out",
        "jobs.csv --ray -o out",
        "--ray a.ply red -o out",
        "jobs.csv -o out --ray auto",
    ):
        assert run(line=f"batch {line}").status == 0
    assert addresses == ["local", "local", "local", "auto"]
