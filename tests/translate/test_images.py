"""Pictures in translated code, beside the installed OpenCV, on noise with many ties."""

import cv2
import gymnasium
import numpy as np
import pytest

from shmvec.kernels.abi import library
from tests.translate import harness


def shrunk(image, width, height):
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


class Pictures(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        rng = np.random.default_rng(0)
        self.image = rng.integers(0, 256, (210, 160, 3), np.uint8)
        self.image[100:] &= 0xC1
        self.colors = rng.integers(0, 256, (31, 45), np.uint8)
        self.colors[10:] = self.colors[10:] // 200 * 255
        self.palette = rng.integers(0, 256, (256, 3), np.uint8)

    def step(self, action):
        *result, _ = self.env.step(action)
        self.image += np.uint8(37)
        gray = cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY)
        pair = self.image.reshape(2, 105, 480)
        return *result, {
            "gray": gray,
            "of a part": cv2.cvtColor(self.image[3:40, 1:38], cv2.COLOR_BGR2GRAY),
            "small": shrunk(gray, 84, 84),
            "colored": shrunk(self.image, 84, 84),
            "odd": shrunk(self.image[:, :151], 101, 33),
            "blocks": shrunk(gray, 40, 70),
            "far apart": shrunk(gray, 11, 9),
            "pooled": pair.max(axis=0) - np.min(pair, 0, keepdims=True),
            "painted": self.palette[self.colors],
            "shaded": self.palette[:, 0].copy()[self.colors],
            "layouts": np.array([gray.flags.c_contiguous, gray.T.flags.c_contiguous]),
        }


@pytest.mark.parametrize("isa", library.usable_instruction_sets())
def test_pictures_have_opencvs_and_numpys_bytes(isa, monkeypatch):
    monkeypatch.setenv("SHMVEC_ISA", isa)
    harness.check(harness.factory("CartPole-v1", Pictures), steps=8, count=1)
