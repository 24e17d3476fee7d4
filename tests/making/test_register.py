"""Users' kernels: `register`, what a declaration offers, and every way of getting it wrong."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import shmvec
from shmvec.making.registration import registration_of

pytestmark = pytest.mark.usefixtures("own_registry")

KITCHEN = Path(__file__).parents[1] / "kernels/kitchen.c"
THERMOSTAT = Path(__file__).parents[2] / "docs/examples/thermostat.c"
GO, FAIL, CRASH = -1, 0, 1


def act(*commands):
    count = len(commands)
    return {
        "command": np.array(commands),
        "dials": np.tile([2, 4], (count, 1)),
        "push": np.full((count, 2), 0.25, np.float32),
    }


def first_obs(id):
    with shmvec.make_vec(id, 2) as envs:
        return envs.reset(seed=0)[0].tolist()


def run_python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", f"import gymnasium, pickle, shmvec\n{code}"],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.fixture
def kitchen():
    shmvec.register("Kitchen-v0", source=KITCHEN)
    return "Kitchen-v0"


def test_spaces_follow_from_the_declaration(kitchen):
    dials = spaces.MultiDiscrete([3, 5])
    with shmvec.make_vec(kitchen, sides=5) as envs:
        assert envs.single_observation_space == spaces.Dict(
            {
                "image": spaces.Box(0, 255, (2, 3), np.uint8),
                "die": spaces.Discrete(4),
                "echo": spaces.Tuple([dials, spaces.Box(-np.inf, np.inf, (2,), np.float64)]),
            }
        )
        push = spaces.Box(-1, 1, (2,))
        assert envs.single_action_space == spaces.Dict(
            {"command": spaces.Discrete(3, start=-1), "dials": dials, "push": push}
        )


def test_a_kernel_gets_seeding_options_attributes_infos_and_autoreset(kitchen):
    with shmvec.make_vec(kitchen, 2, gain=[1, 4]) as envs:
        obs, info = envs.reset(seed=5, options={"start": 2})
        assert obs["die"].tolist() == [np.random.default_rng(seed).choice(6) for seed in (5, 6)]
        assert sorted(info) == ["_count", "count"]
        envs.set_attr("count", [2, 7])
        envs.set_attr("gain", [[8, 8]], indices=[1])
        assert envs.get_attr("label") == ("sink", "sink")

        obs, reward, _, _, info = envs.step(act(GO, GO))
        assert obs["image"][:, 1, 2].tolist() == reward.tolist() == [3, 8]
        assert obs["echo"][0].tolist() == [[2, 4]] * 2
        assert obs["echo"][1].tolist() == [[0.25, 1], [2, 2]]
        assert info["_odd"].tolist() == [True, False]
        assert [envs.step(act(GO, GO))[3].all() for _ in range(2)] == [False, True]
        assert envs.step(act(GO, GO))[4]["count"].tolist() == [10, 10]


def test_a_kernel_is_in_the_catalogue_and_in_gymnasiums_registry(kitchen):
    assert kitchen in shmvec.list_kernels()
    envs = gymnasium.make_vec(f"shmvec:shmvec/{kitchen}", num_envs=3, sides=4)
    assert (envs.backend, envs.get_attr("sides")) == ("kernel", (4, 4, 4))
    envs.close()
    with pytest.raises(gymnasium.error.Error, match="Did you mean `Kitchen-v0`"):
        shmvec.make_vec("Kichen-v0")


@pytest.mark.parametrize(
    ("kwargs", "error", "message"),
    [
        ({"sides": 21}, ValueError, "`sides` must be from 0.0 to 20.0"),
        ({"sides": 2.5}, ValueError, "cannot hold 2.5"),
        ({"sides": 13, "label": "that"}, ValueError, "that is unlucky"),
        ({"sides": 0}, ValueError, "`die` has a size of -1"),
        ({"label": "far too long"}, ValueError, "7 bytes"),
        ({"sids": 3}, TypeError, "Did you mean `sides`"),
        ({"backend": "python"}, ValueError, "only a kernel"),
        ({"render_mode": "rgb_array"}, ValueError, "render mode"),
        ({"crash_in_configure": True}, shmvec.WorkerDiedError, "`configure` of Kitchen-v0"),
    ],
)
def test_bad_arguments_are_named(kitchen, kwargs, error, message):
    with pytest.raises(error, match=message):
        shmvec.make_vec(kitchen, 2, **kwargs)


def test_a_reported_error_names_the_env_and_a_reset_recovers(kitchen):
    with shmvec.make_vec(kitchen, 3) as envs:
        with pytest.raises(ValueError, match="Did you mean `start`"):
            envs.reset(options={"strat": 1})
        envs.reset()
        with pytest.raises(RuntimeError, match="Env 2 of Kitchen-v0 failed: told to fail at 10"):
            envs.step(act(GO, GO, FAIL))
        envs.reset()
        assert envs.step(act(GO, GO, GO))[1].tolist() == [11] * 3


def test_a_crash_ends_a_worker_and_not_the_caller(kitchen):
    with shmvec.make_vec(kitchen, 1) as envs:
        envs.reset()
        with pytest.raises(shmvec.WorkerDiedError):
            envs.step(act(CRASH))


def test_a_kernel_stands_in_for_a_python_env_with_its_id():
    gymnasium.register("Both-v0", "gymnasium.envs.toy_text:BlackjackEnv", max_episode_steps=7)
    shmvec.register("Both-v0", THERMOSTAT)
    with shmvec.make_vec("Both-v0") as envs:
        assert (envs.backend, envs.get_attr("_max_episode_steps")) == ("kernel", (7,))


def test_a_kernel_that_draws_has_frames(tmp_path):
    draw = """static void draw(shmvec_env *env, shmvec_canvas *canvas) {
        shmvec_clear(canvas, SHMVEC_RGB(1, 2, ((State *)env->state)->energy));
    }
    SHMVEC_KERNEL(.draw = draw, .frame_width = 4, .frame_height = 3,"""
    (tmp_path / "room.c").write_text(THERMOSTAT.read_text().replace("SHMVEC_KERNEL(", draw))
    shmvec.register("Room-v0", tmp_path / "room.c")
    with shmvec.make_vec("Room-v0", 2, render_mode="rgb_array") as envs:
        envs.reset(seed=0)
        envs.step([0, 2])
        frames = [frame.tolist() for frame in envs.render()]
    assert frames == [[[[1, 2, energy]] * 4] * 3 for energy in (0, 2)]


def test_an_id_may_have_a_namespace():
    shmvec.register("lab/Room-v0", THERMOSTAT)
    assert len(first_obs("lab/Room-v0")) == 2


@pytest.fixture
def project(tmp_path):
    """The thermostat, with its lowest temperature in another unit, a header and a library."""
    (tmp_path / "include").mkdir()
    (tmp_path / "include/low.h").write_text("double low(void);\n")
    (tmp_path / "low.c").write_text("#include <math.h>\ndouble low(void) { return sqrt(225); }\n")
    text = THERMOSTAT.read_text().replace("rng, 15.0,", "rng, low(),")
    (tmp_path / "room.c").write_text("#include <low.h>\n" + text)
    return tmp_path


def register_project(id, folder):
    shmvec.register(
        id,
        folder / "room.c",
        extra_sources=[folder / "low.c"],
        include_dirs=[folder / "include"],
        libraries=["m"],
    )


def prebuild(source, target, *flags):
    include = shmvec.get_include()
    command = ["cc", "-shared", "-fPIC", f"@{include}/shmvec/exact.flags", f"-I{include}", *flags]
    subprocess.run([*command, source, "-o", target, "-lm"], check=True)
    return target


def test_several_files_and_a_prebuilt_library_give_the_same_env(project):
    shmvec.register("One-v0", THERMOSTAT)
    register_project("Several-v0", project)
    shmvec.register("Prebuilt-v0", library=prebuild(THERMOSTAT, project / "room.so"))
    (project / "room.so").write_bytes(b"being rebuilt")
    assert first_obs("One-v0") == first_obs("Several-v0") == first_obs("Prebuilt-v0")


def test_a_registration_travels_without_its_files(project, tmp_path_factory):
    register_project("Several-v0", project)
    shmvec.register("Prebuilt-v0", library=prebuild(THERMOSTAT, project / "room.so"))
    sent = pickle.dumps([registration_of(id) for id in ("Several-v0", "Prebuilt-v0")])
    project.rename(project.with_name("gone"))
    code = f"""
for each in pickle.loads({sent!r}):
    shmvec.making.registration.install(each)
    shmvec.making.registration.install(each)
    print(shmvec.make_vec(each.id, 2).reset(seed=0)[0].tolist())
"""
    printed = run_python(code, SHMVEC_CACHE_DIR=str(tmp_path_factory.mktemp("other-node")))
    assert printed == [str(first_obs("Several-v0"))] * 2
    assert registration_of("CartPole-v1") is None


@pytest.mark.kernels("Taxi-v4")
def test_installed_packages_offer_kernels_and_a_broken_one_harms_no_other(tmp_path):
    (tmp_path / "rooms.py").write_text(
        f"import shmvec\ndef add(): shmvec.register('Room-v0', {str(THERMOSTAT)!r})\n"
        "def forget(): pass\n"
    )
    offers = {
        "rooms": "Room-v0 = rooms:add\nIdle-v0 = rooms:forget\nTwice-v0 = rooms:add",
        "other": "Lost-v0 = lost:add\nTwice-v0 = lost:add\nTaxi-v4 = lost:add\nno id! = lost:add",
    }
    for name, entries in offers.items():
        folder = tmp_path / f"{name}-1.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (folder / "entry_points.txt").write_text(f"[shmvec.kernels]\n{entries}\n")
    code = """
import sys
print("Room-v0" in shmvec.list_kernels(), "rooms" in sys.modules)
print(gymnasium.make_vec("shmvec/Room-v0", 2).backend, shmvec.make_vec("Taxi-v4").backend)
for id in ("Idle-v0", "Twice-v0", "Lost-v0"):
    try:
        shmvec.make_vec(id)
    except Exception as error:
        print(error, getattr(error, "__notes__", ""))
"""
    printed = run_python(code, PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]))
    assert printed[:2] == ["True False", "kernel kernel"]
    assert "rooms:forget did not call" in printed[2]
    assert "duplicate id" in printed[3]
    assert "lost:add, the entry point for Lost-v0" in printed[4]


def test_a_compile_error_shows_the_compilers_message_and_frees_the_id(tmp_path):
    source = tmp_path / "room.c"
    source.write_text(THERMOSTAT.read_text().replace("+= heater", "+= heatre"))
    with pytest.raises(RuntimeError, match=r"room\.c:\d+:\d+: error: .*heatre"):
        shmvec.register("Room-v0", source)
    assert "Room-v0" not in shmvec.list_kernels()
    shmvec.register("Room-v0", THERMOSTAT)


@pytest.mark.parametrize("environment", [{"CC": "no-such-cc"}, {"CC": "", "PATH": ""}])
def test_a_missing_compiler_is_named(environment, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(RuntimeError, match="No C compiler"):
        shmvec.register("Room-v0", THERMOSTAT)


def test_a_library_from_another_header_version_is_refused(tmp_path):
    source = tmp_path / "old.c"
    source.write_text("const unsigned shmvec_export = 99;")
    with pytest.raises(ValueError, match="version 99 of the kernel header"):
        shmvec.register("Old-v0", library=prebuild(source, tmp_path / "old.so"))


@pytest.mark.kernels("Taxi-v4")
@pytest.mark.parametrize(
    ("id", "kwargs", "error", "message"),
    [
        ("Kitchen-v0", {"source": KITCHEN}, ValueError, "duplicate id"),
        ("Taxi-v4", {"source": KITCHEN}, ValueError, "duplicate id"),
        ("no id!", {"source": KITCHEN}, gymnasium.error.Error, "Malformed"),
        ("shmvec/New-v0", {"source": KITCHEN}, ValueError, "start with"),
        ("New-v0", {}, TypeError, "either"),
        ("New-v0", {"source": KITCHEN, "library": KITCHEN}, TypeError, "either"),
        ("New-v0", {"source": "absent.c"}, FileNotFoundError, "absent.c"),
        ("New-v0", {"source": KITCHEN, "include_dirs": ["absent"]}, FileNotFoundError, "absent"),
        ("New-v0", {"source": KITCHEN, "libraries": "m"}, TypeError, "must be a list"),
        ("New-v0", {"source": KITCHEN, "libraries": ["absent"]}, RuntimeError, "absent"),
        ("New-v0", {"source": KITCHEN.with_name("draws.c")}, ValueError, "SHMVEC_KERNEL"),
        ("New-v0", {"library": KITCHEN}, ValueError, "ELF"),
    ],
)
def test_a_bad_registration_is_named(kitchen, id, kwargs, error, message):
    with pytest.raises(error, match=message):
        shmvec.register(id, **kwargs)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (".step = step,", "", "neither .step nor .step_block"),
        (".step = step,", ".step = step, .block_size = 999,", ".block_size is 999"),
        (".action =", ".options =", ".action has 0 fields"),
        (".state =", ".options =", "no .state"),
        ("FIELD(Info, energy)", "FIELD(State, energy)", "`energy` lies outside"),
        ("FIELD(State, outside)", 'FIELD(State, inside, .name = "x")', "`inside` and `x` overlap"),
        ("FIELD(State, outside)", 'FIELD(State, outside, .name = "inside")', "two fields"),
        ("FIELD(State, outside)", 'FIELD(State, outside, .name = "target")', "both .params"),
        ("FIELD(Info, energy)", 'FIELD(Info, energy, .name = "episode")', "reserved"),
        (".value = 20", ".value = 31", "default is wrong"),
        (".value = 20", ".value = 20, .n = 2", "for spaces"),
        (".low = -50", ".low = 51", ".low above its .high"),
        (".low = -50", ".shape = {3}, .low = -50", "2 elements"),
        (".low = -50", '.name = "1", .low = -50', "numbered from 0"),
        (".low = -50, .high = 50", ".n = 4", "must be int64_t"),
        ("float temperatures", "uint8_t temperatures", "bounds that uint8 cannot hold"),
        (".n = 3", ".high = 3", "needs .n or .nvec"),
        (".n = 3", ".n = 3, .high = 3", "both a discrete size and bounds"),
        (".n = 3", ".n = 3, .start = 2147483646", "values that int32 cannot hold"),
    ],
)
def test_an_inconsistent_declaration_is_named(right, wrong, message, tmp_path):
    source = tmp_path / "room.c"
    source.write_text(THERMOSTAT.read_text().replace(right, wrong))
    with pytest.raises(ValueError, match=f"Room-v0.*{message}"):
        shmvec.register("Room-v0", source)
    assert "Room-v0" not in shmvec.list_kernels()
