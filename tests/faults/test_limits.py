"""Containers and shared nodes: limits on memory, files, processes and cores."""

import mmap
import os
import subprocess

import gymnasium
import numpy as np
import psutil
import pytest

import shmvec
from shmvec.transport import host
from tests.faults import tools, trap
from tests.faults.marks import START_METHODS, slow

UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]
MIB = 2**20


@pytest.mark.parametrize(
    "mount", ["-o size=4k none /dev/shm", slow("none /dev")], ids=["tiny", "gone"]
)
def test_dev_shm_is_not_needed(mount):
    script = f'mount -t tmpfs {mount} && exec "$@"'
    if "size" not in mount:
        script = script.replace("&&", "&& touch /dev/null &&")
    prefix = [*UNSHARE, "sh", "-c", script, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("This machine allows no private mounts.")
    tools.run("without_dev_shm", prefix=prefix)


def test_each_limit_gives_a_clear_error_at_construction_and_leaves_nothing(backend):
    tools.run("under_limits", backend)


@pytest.mark.slow
def test_closed_standard_streams_are_not_reused(backend):
    tools.run("without_standard_streams", backend)


def fake_proc(root, version, limits):
    """A process in the cgroup /job/step. `limits` maps files under the mount to their contents."""
    proc, mount = root / "proc", root / "cgroup"
    (mount / "job/step").mkdir(parents=True)
    proc.mkdir()
    kind, member = {
        2: ("cgroup2 cgroup2 rw", "0:"),
        1: ("cgroup cgroup rw,cpu,memory", "3:cpu,memory"),
    }[version]
    (proc / "cgroup").write_text(f"{member}:/job/step\n")
    (proc / "mountinfo").write_text(
        f"21 1 8:1 / / rw - ext4 /dev/root rw\n30 21 0:26 / {mount} rw shared:4 - {kind}\n"
    )
    for name, content in limits.items():
        (mount / name).write_text(f"{content}\n")
    return proc


@pytest.mark.parametrize(
    ("version", "limits", "cores"),
    [
        (2, {}, 64),
        (2, {"job/step/cpu.max": "max 100000"}, 64),
        (2, {"job/step/cpu.max": "450000 100000"}, 4),
        (2, {"job/step/cpu.max": "max 100000", "job/cpu.max": "300000 100000"}, 3),
        (2, {"cpu.max": "20000 100000"}, 1),
        (1, {"job/cpu.cfs_quota_us": -1, "job/cpu.cfs_period_us": 100000}, 64),
        (1, {"job/cpu.cfs_quota_us": 200000, "job/cpu.cfs_period_us": 100000}, 2),
    ],
)
def test_default_workers_respect_a_cgroup_quota(tmp_path, monkeypatch, version, limits, cores):
    proc, real = fake_proc(tmp_path, version, limits), host.usable_cores
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(host, "usable_cores", lambda: real(proc))
    assert host.usable_cores() == cores
    if cores < 64:
        assert default_workers() == {"built-in": cores - 1, "kernel": cores, "python": cores}


@pytest.mark.parametrize("name", [b"caf\xe9", b"a b\\", "no\N{NO-BREAK SPACE}break\x0c".encode()])
def test_a_mounts_name_may_be_any_bytes(tmp_path, monkeypatch, name):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    proc = fake_proc(tmp_path, 2, {"job/cpu.max": "300000 100000"})
    (tmp_path / "cgroup").rename(tmp_path / os.fsdecode(name))
    escaped = name.replace(b"\\", rb"\134").replace(b" ", rb"\040")
    mounts = (proc / "mountinfo").read_bytes().replace(b"/cgroup rw", b"/%s rw" % escaped)
    (proc / "mountinfo").write_bytes(mounts)
    assert host.usable_cores(proc) == 3


def default_workers():
    every = {
        "built-in": shmvec.make_vec("CartPole-v1", 2**15),
        "kernel": trap.make("kernel", 64, num_workers=None),
        "python": shmvec.make_vec("CartPole-v1", 8, backend="python"),
    }
    return {name: len(envs.worker_pids) for name, envs in every.items()}


@pytest.fixture
def one_core():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    yield {min(before)}
    os.sched_setaffinity(0, before)


def test_default_workers_respect_the_affinity_mask(one_core):
    assert default_workers() == {"built-in": 0, "kernel": 1, "python": 1}


def test_workers_that_share_one_core_stay_on_it_and_do_not_spin(backend, one_core):
    with trap.make(backend) as envs:
        envs.reset()
        waiting = [psutil.Process(), psutil.Process(envs.worker_pids[0])]
        before = [sum(each.cpu_times()[:2]) for each in waiting]
        for _ in range(7):
            envs.step(trap.orders(trap.DAWDLE))  # for 0.21 s in all
        for each, earlier in zip(waiting, before, strict=True):
            assert sum(each.cpu_times()[:2]) - earlier < 0.1
        assert all(os.sched_getaffinity(pid) == one_core for pid in envs.worker_pids)


@pytest.mark.parametrize("method", START_METHODS)
def test_workers_do_not_each_start_a_full_thread_pool(method, monkeypatch):
    monkeypatch.setattr(host, "usable_cores", lambda: 1)
    own, environment = trap.Trap().pool_sizes(), dict(os.environ)
    with trap.make(method, 1) as envs:
        assert set(envs.call("pool_sizes")[0]) == {1}
    assert trap.Trap().pool_sizes() == own and os.environ == environment


@pytest.mark.parametrize(
    ("version", "limits"),
    [
        (2, {"job/memory.max": 100 * MIB, "job/memory.current": 90 * MIB}),
        (1, {"memory.limit_in_bytes": 100 * MIB, "memory.usage_in_bytes": 90 * MIB}),
        (
            2,
            {
                "job/step/memory.max": 100 * MIB,
                "job/step/memory.current": 99 * MIB,
                "job/step/memory.stat": f"anon {90 * MIB}\ninactive_file {9 * MIB}",
            },
        ),
    ],
)
def test_a_cgroups_memory_limit_is_a_clear_error(backend, tmp_path, monkeypatch, version, limits):
    proc, real = fake_proc(tmp_path, version, limits), host.available_memory
    monkeypatch.setattr(host, "available_memory", lambda: real(proc))
    children = tools.holdings()["children"]
    with pytest.raises(MemoryError, match=r"10\.0 MiB is free\. Lower num_envs"):
        if backend == "kernel":
            shmvec.make_vec("CartPole-v1", 10**6)
        else:
            shmvec.AsyncVectorEnv([Wide] * 2)
    assert tools.holdings()["children"] == children


class Wide(trap.Trap):
    def __init__(self):
        super().__init__()
        self.observation_space = gymnasium.spaces.Box(0, 1, (2**18,), np.float64)


def test_more_envs_than_the_machine_can_hold_is_a_clear_error():
    with pytest.raises(MemoryError, match="Lower num_envs"):
        shmvec.make_vec("CarRacing-v3", 10**9)


def test_python_workers_start_beside_a_library_whose_path_is_not_utf8(tmp_path):
    library = tmp_path / os.fsdecode(b"caf\xe9.so")
    library.write_bytes(bytes(4096))
    with (
        library.open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ),
        shmvec.make_vec("CartPole-v1", 1, backend="python", start_method="fork") as envs,
    ):
        assert envs.reset(seed=0)[0].shape == (1, 4)


def test_memory_is_read_as_psutil_reads_it():
    process = psutil.Process()
    ours = host.own_memory().resident, host.own_memory().mapped, host.private_memory(process.pid)
    theirs = process.memory_full_info()
    assert ours == pytest.approx((theirs.rss, theirs.vms, theirs.uss), rel=0.5)
    assert 0 < host.available_memory() <= psutil.virtual_memory().total
