"""`get_array` and `set_array`, and dotted names."""

from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import shmvec
from shmvec.oracle import assert_same, compare, oracle_for

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
BACKENDS = ["kernel", "python"]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
@pytest.mark.parametrize(("id", "name"), [("Pendulum-v1", "m"), ("CartPole-v1", "force_mag")])
def test_an_array_acts_as_a_list_of_python_numbers(id, name, dtype, backend):
    values = np.array([1.1, 2.3, 3.7]).astype(dtype)
    oracle = oracle_for(id, 3)
    oracle.set_attr(name, values.tolist())
    with shmvec.make_vec(id, 3, backend=backend, num_workers=0) as envs:
        envs.set_array(name, values)
        assert envs.get_array(name).tolist() == values.tolist()
        assert compare(envs, oracle, steps=30).steps == 90


@pytest.mark.parametrize("backend", BACKENDS)
def test_indices_choose_the_rows_and_the_result_is_a_copy(backend):
    with shmvec.make_vec("Pendulum-v1", 4, backend=backend, num_workers=0) as envs:
        envs.get_array("m")[:] = 9
        envs.set_array("m", [2.0, 3.0], [3, 1])
        envs.get_array("m")[:] = 9
        assert_same(envs.get_attr("m"), (1.0, 3.0, 1.0, 2.0))
        assert_same(envs.get_array("m", [3, 0]), np.array([2.0, 1.0]))


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_attribute_with_a_shape_has_a_row_for_each_env(backend):
    states = np.arange(12).reshape(3, 4) / 100
    with shmvec.make_vec("CartPole-v1", 3, backend=backend, num_workers=0) as envs:
        envs.reset(seed=0)
        envs.set_array("state", states)
        assert_same(envs.get_array("state"), states)


@pytest.mark.usefixtures("own_registry")
def test_a_bad_value_names_its_env_and_changes_none():
    shmvec.register("Ripples-v0", EXAMPLES / "ripples.c")
    shmvec.register("Room-v0", EXAMPLES / "thermostat.c")
    with shmvec.make_vec("Room-v0", 3) as envs:
        before = envs.get_array("target")
        with pytest.raises(ValueError, match="`target` must be from") as caught:
            envs.set_array("target", np.array([11, 12, -5]))
        assert "env 2" in caught.value.__notes__[0]
        assert_same(envs.get_array("target"), before)
    with shmvec.make_vec("Ripples-v0", 3, cells=2) as envs:
        envs.set_array("heights", np.arange(6).reshape(3, 2))
        assert envs.get_attr("heights", 2)[0].tolist() == [4.0, 5.0]
        with pytest.raises(ValueError, match=r"shape \(2,\)"):
            envs.set_array("heights", np.zeros((3, 1)))
        with pytest.raises(AttributeError, match="cannot change 'cells'"):
            envs.set_array("cells", [5, 5, 5])


@pytest.mark.parametrize("backend", BACKENDS)
def test_what_is_no_array_of_numbers_is_refused(backend):
    with shmvec.make_vec("Pendulum-v1", 3, backend=backend, num_workers=0) as envs:
        with pytest.raises(ValueError, match="a row for each of 3 envs"):
            envs.set_array("m", np.ones(2))
        with pytest.raises(TypeError, match="must hold numbers"):
            envs.set_array("m", ["a", "b", "c"])
        with pytest.raises(TypeError, match="Use get_attr"):
            envs.get_array("spec")


def test_a_dotted_name_leads_into_a_python_env():
    def make():
        env = gymnasium.make("CartPole-v1")
        env.unwrapped.parts = SimpleNamespace(size=1.0, masses=np.zeros(2))
        env.unwrapped.view = env.unwrapped.parts.masses[:]
        return env

    with shmvec.AsyncVectorEnv([make] * 2, num_workers=1) as envs:
        envs.set_array("parts.size", [2.0, 3.0])
        envs.set_array("parts.masses", [[1, 2], [3, 4]])
        assert [each.size for each in envs.get_attr("parts")] == [2.0, 3.0]
        assert envs.get_array("view").tolist() == envs.get_array("parts.masses").tolist()
        assert envs.get_array("view").tolist() == [[1, 2], [3, 4]]
        with pytest.raises(AttributeError, match="sise"):
            envs.set_attr("parts.sise", 1.0)
