"""What the kernel's fields mean in Python. The numbers are those of `csrc/envs/atari/atari.c`."""

from shmvec.kernels.twin import Attribute, Fields

UNSEEDED, SEEDED, RUNNING = range(3)
OBSERVED = {"rgb": 0, "grayscale": 1, "ram": 2}
UNSET = -1


def _frameskip(fields: Fields) -> int | tuple[int, int]:
    fewest: int = fields["fewest_frames"]
    return (fewest, fields["too_many_frames"]) if fields["too_many_frames"] else fewest


def _unless_unset(name: str) -> Attribute:
    return Attribute(lambda fields: None if fields[name] == UNSET else fields[name])


ATTRIBUTES = {
    "_frameskip": Attribute(_frameskip),
    "_game_mode": _unless_unset("mode"),
    "_game_difficulty": _unless_unset("difficulty"),
}
