"""A player who sees MiniGrid's whole grid, and so reaches doors, keys, boxes and goals."""

import collections

LEFT, RIGHT, FORWARD, PICKUP, DROP, TOGGLE, DONE = range(7)
STEPS = [(1, 0), (0, 1), (-1, 0), (0, -1)]


class Solver:
    """Plays the oracle's envs. With the odds `slips`, an action is a random one."""

    def __init__(self, oracle, slips=0.0):
        self.oracle, self.slips, self.plans = oracle, slips, {}

    def __call__(self, obs, rng):
        return [
            self._act(number, env.unwrapped, rng) for number, env in enumerate(self.oracle.envs)
        ]

    def _act(self, number, env, rng):
        grid, plan = self.plans.pop(number, (None, []))
        if rng.random() < self.slips:
            return int(rng.integers(env.action_space.n))
        if grid is not env.grid or not plan or hasattr(env, "obstacles"):
            plan = Survey(env, rng).plan() or [int(rng.integers(3))]
        self.plans[number] = env.grid, plan[1:]
        return plan[0] % env.action_space.n  # wandering balls cannot be picked up


def beside(place):
    return [(place[0] + dx, place[1] + dy) for dx, dy in STEPS]


class Survey:
    """Knows how to come to face each place that the agent can, through doors that it can open."""

    def __init__(self, env, rng):
        self.env, self.rng, self.held = env, rng, env.carrying
        self.things = {
            (at % env.width, at // env.width): each for at, each in enumerate(env.grid.grid) if each
        }
        self.routes = {}
        start = tuple(map(int, env.agent_pos))
        waiting, entered = collections.deque([(start, int(env.agent_dir), [])]), {start}
        while waiting:
            place, facing, route = waiting.popleft()
            for direction, ahead in enumerate(beside(place)):
                turns = [[], [RIGHT], [RIGHT, RIGHT], [LEFT]][(direction - facing) % 4]
                self.routes.setdefault(ahead, route + turns)
                if ahead not in entered and (entry := self._entry(ahead)):
                    entered.add(ahead)
                    waiting.append((ahead, direction, route + turns + entry))

    def _entry(self, place):
        thing = self.things.get(place)
        if not (0 < place[0] < self.env.width - 1 and 0 < place[1] < self.env.height - 1):
            return None
        if thing is None or (thing.type == "door" and thing.is_open):
            return [FORWARD]
        return [TOGGLE, FORWARD] if thing.type == "door" and not thing.is_locked else None

    def go(self, places, action):
        """To the nearest of them."""
        routes = [self.routes[place] for place in places if place in self.routes]
        return [*min(routes, key=len), action] if routes else None

    def where(self, test):
        return [at for at, thing in self.things.items() if at in self.routes and test(thing)]

    def fetch(self, places):
        plan = self.go(places, PICKUP)
        if plan and self.held:
            doors = self.where(lambda thing: thing.type == "door")
            busy = {*self.things, *(at for door in doors for at in beside(door))}
            free = [at for at in self.routes if at not in busy]
            free = free or [at for at in self.routes if at not in self.things]
            return free and self.go([free[self.rng.integers(min(len(free), 4))]], DROP)
        return plan

    def plan(self):
        return self._finish() or self._make_way()

    def _finish(self):
        env, like = self.env, self._like
        if hasattr(env, "obj"):
            return self.fetch(self.where(lambda thing: thing is env.obj))
        if hasattr(env, "targetColor"):
            return self.fetch(like(env.targetType, env.targetColor))
        if hasattr(env, "moveColor") and not self.held:
            return self.fetch(like(env.move_type, env.moveColor))
        if hasattr(env, "moveColor"):
            return self.go({*beside(env.target_pos)} - self.things.keys(), DROP)
        if hasattr(env, "target_pos"):
            return self.go([env.target_pos], DONE)
        if hasattr(env, "success_pos"):
            return self.go([env.success_pos], FORWARD)
        if hasattr(env, "red_door"):
            door = env.blue_door if env.red_door.is_open else env.red_door
            return self.go(self.where(lambda thing: thing is door), TOGGLE)
        return self.go(like("goal", "green"), FORWARD)

    def _like(self, kind, color):
        return self.where(lambda thing: (thing.type, thing.color) == (kind, color))

    def _make_way(self):
        locked = {at: each for at, each in self.things.items() if getattr(each, "is_locked", False)}
        near = {at: door.color for at, door in locked.items() if at in self.routes}
        key = self.held.color if self.held and self.held.type == "key" else None
        portable = self.where(lambda thing: thing.can_pickup())
        keys = [at for color in near.values() for at in self._like("key", color)]
        blocking = [at for door in locked if door not in near for at in beside(door)]
        return (
            self.go([at for at, color in near.items() if color == key], TOGGLE)
            or self.fetch(keys)
            or self.go(self.where(lambda thing: thing.contains), TOGGLE)
            or self.fetch([at for at in blocking if at in portable])
            or (portable and self.fetch([portable[self.rng.integers(len(portable))]]))
        )
