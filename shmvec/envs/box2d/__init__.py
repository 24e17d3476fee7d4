"""Gymnasium's Box2D envs."""

from shmvec.envs.box2d import bipedal_walker, lunar_lander
from shmvec.envs.box2d.car_racing import twin as car_racing

TWINS = (lunar_lander.TWIN, bipedal_walker.TWIN, car_racing.TWIN)
