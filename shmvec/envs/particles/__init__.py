"""The particle envs of mpe2. They are PettingZoo's kind of env, so their twins are in joint.py."""

TWINS = ()
