"""Tensors over the ring, and tensors as actions."""

import numpy as np
import pytest
import torch

import shmvec
from shmvec.oracle import assert_same

pytestmark = [
    pytest.mark.parametrize("backend", ["kernel", "python"]),
    pytest.mark.filterwarnings("error::UserWarning"),
]


@pytest.mark.parametrize("convert", [torch.from_numpy, torch.from_dlpack, torch.as_tensor])
@pytest.mark.parametrize("batch_size", [None, 4])
def test_a_tensor_shares_the_slot_and_holds_its_lease(backend, convert, batch_size):
    with shmvec.make_vec("CartPole-v1", 4, backend=backend, batch_size=batch_size) as envs:

        def step():
            if batch_size is None:
                return envs.step(np.ones(4, int))[:4]
            envs.send(np.ones(4, int), range(4))
            return envs.recv()[:4]

        envs.reset(seed=0)
        arrays = step()
        assert not any(array.flags.owndata for array in arrays)
        addresses = [array.ctypes.data for array in arrays]
        copies = [array[1:].copy() for array in arrays]
        tensors = [convert(array) for array in arrays]
        assert [tensor.data_ptr() for tensor in tensors] == addresses
        tensors = [tensor[1:] for tensor in tensors]
        del arrays
        for _ in range(30):
            assert step()[0].ctypes.data != addresses[0]
        assert_same([tensor.numpy() for tensor in tensors], copies)
        del tensors
        assert step()[0].ctypes.data == addresses[0]


@pytest.mark.parametrize(
    ("id", "actions"),
    [
        ("CartPole-v1", torch.tensor([0, 1, 1])),
        ("CartPole-v1", torch.tensor([[0, 1], [1, 0], [1, 1]], dtype=torch.int32)[:, 0]),
        ("Pendulum-v1", torch.full((3, 1), 0.3, requires_grad=True)),
        ("Pendulum-v1", torch.full((3, 1), 0.3, dtype=torch.float64)),
    ],
)
def test_a_cpu_tensor_acts_as_its_array_does(backend, id, actions):
    with shmvec.make_vec(id, 3, backend=backend, batch_size=3, num_workers=1) as envs:
        results = []
        for given, ids in ((actions, torch.arange(3)), (actions.detach().numpy(), np.arange(3))):
            envs.reset(seed=0)
            stepped = envs.step(given)
            envs.send(given, ids)
            results.append((stepped, envs.recv()))
    assert_same(*results)
