"""`mri-train cache`, and a machine that runs short of disk, memory or threads."""

import json
import os
import resource
import signal
import subprocess

import pytest
from exam_files import inspect, save_npy
from runs import QUICK, figures, table


@pytest.mark.long
def test_pruning_takes_what_was_used_longest_ago_and_nothing_else(mri, tmp_path):
    cache, entries = tmp_path / "cache", {}
    assert figures(mri, "cache", "--cache", cache, "--prune", 0)["bytes"] == 0 and not cache.exists()
    for name in "abca":
        if name not in entries:
            save_npy(tmp_path / f"{name}.npy")
        inspect(mri, tmp_path / f"{name}.npy", "--cache", cache, size=64)
        entries.setdefault(name, min(set(cache.glob("*.stack")) - set(entries.values()), default=None))
    size = entries["a"].stat().st_size
    others = [cache / name for name in ("notes.txt", "my.stack", ".77-0123abcd.part")]
    for file in [*others, abandoned := cache / ".78-0123abcd.part"]:
        file.write_text("x")
    os.utime(abandoned, (0, 0))
    assert figures(mri, "cache", "--cache", cache)["stacks"] == {"files": 3, "bytes": 3 * size}

    report = figures(mri, "cache", "--cache", cache, "--prune", 2.5 * size / 1e9)
    assert report["bytes"] == 2 * size and report["removed"] == {"files": 2, "bytes": size + 1}
    assert [name for name, file in entries.items() if file.exists()] == ["a", "c"]
    assert "0.000 GB" in mri("cache", "--cache", cache, "--prune", 0).stdout
    assert all(file.exists() for file in others) and not any(file.exists() for file in entries.values())


def test_a_running_job_keeps_its_entries_and_a_killed_one_does_not(mri, tiny, tmp_path):
    cache = ["--cache", tmp_path / "cache"]
    inspect(mri, tiny, *cache)
    job = mri.start("fit", tiny, *QUICK, *cache, "--storage", "streamed", "--epochs", 10**5, "--out", tmp_path / "run")
    try:
        epochs = (line for line in job.stderr if line.startswith("Epoch"))
        next(epochs)
        job.send_signal(signal.SIGSTOP)
        done = mri("cache", *cache, "--prune", 0, "--json")
        report = json.loads(done.stdout)
        assert (report["jobs"], report["removed"]["files"], report["in_use"]["files"]) == (1, 37, 37)
        assert "running jobs use the rest" in done.stderr
        job.send_signal(signal.SIGCONT)
        assert all(next(epochs) for _ in range(3))
    finally:
        job.kill()
        job.wait()
    assert figures(mri, "cache", *cache, "--prune", 0)["removed"]["files"] == 37


@pytest.mark.slow
def test_jobs_that_start_among_prunes_give_the_same_run(mri, tiny, tmp_path):
    cache, results = ["--cache", tmp_path / "cache"], []
    for run in (tmp_path / str(index) for index in range(10)):
        job = mri.start("fit", tiny, *QUICK, *cache, "--storage", "streamed", "--epochs", 2, "--out", run)
        while results and job.poll() is None:
            mri("cache", *cache, "--prune", 0)
        assert job.wait() == 0, job.stderr.read()
        results.append(table(run / "predictions.csv"))
    assert all(result == results[0] for result in results)


def test_a_read_only_cache_serves_what_it_has_and_names_the_option(mri, tmp_path):
    def read(name, status):
        # Without the right to override permissions, which root has.
        limited = ["--bounding-set=-dac_override"] if os.geteuid() == 0 else []
        return mri(
            *limited, mri.program, "inspect", tmp_path / name, "--cache", cache, program="setpriv", status=status
        )

    cache = tmp_path / "cache"
    save_npy(tmp_path / "a.npy")
    save_npy(tmp_path / "b.npy")
    read("a.npy", 0)
    cache.chmod(0o555)
    read("a.npy", 0)
    said = read("b.npy", 1).stderr
    assert "read-only" in said and "--cache" in said


@pytest.mark.parametrize("command", ["inspect", "score", "cache", "--help"])
def test_results_that_cannot_be_written_are_an_error(mri, tiny, tmp_path, command):
    (tmp_path / "p.csv").write_text("id,y_true,y_prob\na,1,0.9\nb,0,0.2\n")
    data = dict(inspect=[tiny, "--size", "8", "--json"], score=[tmp_path / "p.csv", "--json"]).get(command, [])
    run = dict(args=[mri.program, command, *data], stderr=subprocess.PIPE, text=True, env={"XDG_CACHE_HOME": mri.cache})
    with open("/dev/full", "w") as full:
        done = subprocess.run(**run, stdout=full)
    assert done.returncode == 1 and "No space left" in done.stderr
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(**run, stdout=writer).returncode == 0
    os.close(writer)


@pytest.mark.parametrize(
    ("options", "cause", "remedy"),
    [
        (["--threads", 1000], "another thread", "--threads"),
        (["--threads", 150], "another thread", "--threads"),
        (["--threads", 2, "--workers", 256, "--storage", "streamed"], "another thread", "--workers"),
        (["--threads", 2, "--size", 1024, "--batch-size", 8], "memory", "--batch-size"),
    ],
)
def test_running_out_of_threads_or_memory_names_the_option(mri, tmp_path, options, cause, remedy):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9, 3 * 10**9))

    mri("synth", tmp_path / "data", "--train", 8, "--valid", 3, "--size", 16, "--max-depth", 12)
    command = [tmp_path / "data", *QUICK, *options, "--cache", tmp_path / "cache", "--out", tmp_path / "run"]
    said = mri("fit", *command, status=1, preexec_fn=limit).stderr.rpartition("error: ")[2]
    assert cause in said and remedy in said
