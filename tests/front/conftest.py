import pytest

import shmvec

WAYS = {
    "kernel": {"backend": "kernel"},
    "kernel-workers": {"backend": "kernel", "num_workers": 2},
    "python": {"backend": "python", "num_workers": 2},
    "python-inline": {"backend": "python", "num_workers": 0},
}


@pytest.fixture(params=WAYS)
def make(request):
    """`make_vec`, in each way of running. What it makes is closed after the test."""
    made = []

    def make_vec(id="CartPole-v1", num_envs=4, **kwargs):
        made.append(shmvec.make_vec(id, num_envs, **{**WAYS[request.param], **kwargs}))
        return made[-1]

    yield make_vec
    for envs in made:
        envs.close()
