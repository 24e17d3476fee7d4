"""Operations that are best said in Python. They are never run, but translated where they are used.

The first few are the steps that the others are made of, and have their C in `operations/heap.py`.
"""

from typing import Any

import numpy as np

_IMMUTABLE = (int, float, str, type(None), np.generic)


def new_list(length: Any = 0) -> Any:
    """A list on the heap, whose items must all be assigned."""


def new_set() -> Any: ...
def cell_count(container: Any) -> Any: ...
def key_at(container: Any, at: Any) -> Any: ...
def item_at(container: Any, at: Any) -> Any: ...
def set_item_at(container: Any, at: Any, item: Any) -> None: ...
def add_entry(container: Any, key: Any, item: Any) -> None: ...
def drop_entry(container: Any, at: Any) -> None: ...
def require_key(key: Any) -> None: ...


def require(condition: Any) -> None:
    """Leaves for Python unless it holds."""


def interval(generator: Any, most: Any) -> Any:
    """A draw from 0 to `most`, as a shuffle makes it."""


# Any iterable


def listed(iterable: Any) -> Any:
    made = new_list()
    for item in iterable:
        made.append(item)
    return made


def contains(iterable: Any, wanted: Any) -> bool:
    for item in iterable:  # noqa: SIM110
        if wanted in (item,):
            return True
    return False


def any_true(iterable: Any) -> bool:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


def all_true(iterable: Any) -> bool:
    for item in iterable:  # noqa: SIM110
        if not item:
            return False
    return True


def extreme(better: Any, iterable: Any, /, *, key: Any = None, **default: Any) -> Any:
    items = iterable if type(iterable) is list else list(iterable)
    if len(items) == 0:
        return default["default"]
    best, rank = 0, items[0] if key is None else key(items[0])
    for at in range(1, len(items)):
        own = items[at] if key is None else key(items[at])
        if better(own, rank):
            best, rank = at, own
    return items[best]


def first(iterable: Any, *default: Any) -> Any:
    for item in iterable:
        return item
    return default[0]


def mapped(function: Any, *iterables: Any) -> Any:
    return [function(*items) for items in zip(*iterables, strict=False)]


def filtered(function: Any, iterable: Any) -> Any:
    return [item for item in iterable if (item if function is None else function(item))]


def sorted_list(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    """All stable sorts agree, as long as the keys have an order."""
    items, ranks = new_list(), new_list()
    for item in listed(iterable):
        at, rank = len(items), item if key is None else key(item)
        require(rank == rank)
        while at > 0 and (ranks[at - 1] < rank if reverse else rank < ranks[at - 1]):
            at -= 1
        items.insert(at, item)
        ranks.insert(at, rank)
    return items


# Lists and deques


def extend(own: Any, items: Any, /) -> None:
    if type(items) is type(own):  # it may be the very same
        for at in range(len(items)):
            own.append(items[at])
    else:
        for item in items:
            own.append(item)


def joined(one: Any, other: Any) -> Any:
    made = listed(one)
    made.extend(other)
    return made


def repeated(items: Any, times: Any) -> Any:
    made = new_list(len(items) * max(times, 0))
    for at in range(len(made)):
        made[at] = items[at % len(items)]
    return made


def section(own: Any, start: Any, count: Any, step: Any) -> Any:
    made = new_list(count)
    for at in range(count):
        made[at] = own[start + at * step]
    return made


def replace_section(own: Any, start: Any, count: Any, step: Any, given: Any) -> None:
    items = list(given)
    require(len(items) == count)
    for at in range(count):
        own[start + at * step] = items[at]


def delete_section(own: Any, start: Any, count: Any, step: Any) -> None:
    require(step == 1)
    for _ in range(count):
        own.pop(start)


def position_of(own: Any, wanted: Any, /) -> int:
    for at, item in enumerate(own):
        if wanted in (item,):
            return at
    raise ValueError


def count_of(own: Any, wanted: Any, /) -> int:
    count = 0
    for item in own:
        count += wanted in (item,)
    return count


def remove(own: Any, wanted: Any, /) -> None:
    del own[position_of(own, wanted)]


def reverse(own: Any, /) -> None:
    for at in range(len(own) // 2):
        own[at], own[-1 - at] = own[-1 - at], own[at]


def sort(own: Any, /, *, key: Any = None, reverse: Any = False) -> None:
    for at, item in enumerate(sorted_list(own, key=key, reverse=reverse)):
        own[at] = item


def are_equal(one: Any, other: Any) -> bool:
    if len(one) != len(other):
        return False
    for a, b in zip(one, other, strict=False):  # noqa: SIM110
        if b not in (a,):
            return False
    return True


def are_in_order(compare: Any, one: Any, other: Any) -> Any:
    for a, b in zip(one, other, strict=False):
        if b not in (a,):
            return compare(a, b)
    return compare(len(one), len(other))


def numbers_of(array: Any) -> Any:
    made = new_list(len(array))
    for at in range(len(array)):
        made[at] = array[at].item()
    return made


def rows_of(array: Any) -> Any:
    return [row.tolist() for row in array]


def deep_copy(own: Any) -> Any:
    made = new_list(len(own))
    for at, item in enumerate(own):
        if type(item) is list:  # one that comes twice would be copied once
            for earlier in range(at):
                require(own[earlier] is not item)
            require(all(isinstance(each, _IMMUTABLE) for each in item))
        made[at] = item[:] if type(item) is list else item
        require(isinstance(item, (list, *_IMMUTABLE)))
    return made


def shuffle(generator: Any, items: Any) -> None:
    for at in range(len(items) - 1, 0, -1):
        other = interval(generator, at)
        items[at], items[other] = items[other], items[at]


# Dicts


def find(mapping: Any, key: Any) -> Any:
    require_key(key)
    count = cell_count(mapping)
    if isinstance(key, (int, np.int64)) and 0 <= key < count and key in (key_at(mapping, key),):
        return int(key)
    for at in range(count):
        if key in (key_at(mapping, at),):
            return at
    return -1


def has_key(mapping: Any, key: Any) -> Any:
    return find(mapping, key) >= 0


def look_up(mapping: Any, key: Any, make: Any = None) -> Any:
    at = find(mapping, key)
    if at >= 0:
        return item_at(mapping, at)
    if make is None:
        raise KeyError
    add_entry(mapping, key, item := make())
    return item


def get(mapping: Any, key: Any, default: Any = None, /) -> Any:
    at = find(mapping, key)
    return item_at(mapping, at) if at >= 0 else default


def put(mapping: Any, key: Any, item: Any) -> None:
    at = find(mapping, key)
    if at >= 0:
        set_item_at(mapping, at, item)
    else:
        add_entry(mapping, key, item)


def set_default(mapping: Any, key: Any, default: Any = None, /) -> Any:
    if key not in mapping:
        mapping[key] = default
    return mapping[key]


def take(mapping: Any, key: Any, /, *default: Any) -> Any:
    at = find(mapping, key)
    if at < 0:
        return default[0]
    item = item_at(mapping, at)
    drop_entry(mapping, at)
    return item


def update(mapping: Any, source: Any = (), /, **named: Any) -> None:
    for key, item in source.items() if isinstance(source, dict) else source:
        mapping[key] = item
    for key, item in named.items():
        mapping[key] = item


def dict_of(source: Any, /, **named: Any) -> Any:
    made: Any = {}
    update(made, source, **named)
    return made


# Sets


def is_member(members: Any, key: Any) -> Any:
    require_key(key)
    for at in range(cell_count(members) - 1, -1, -1):
        if key in (key_at(members, at),):
            return item_at(members, at)
    return False


def add(members: Any, key: Any, /) -> None:
    if key not in members:
        add_entry(members, key, True)


def discard(members: Any, key: Any, /) -> None:
    if key in members:
        add_entry(members, key, False)


def remove_member(members: Any, key: Any, /) -> None:
    if key not in members:
        raise KeyError
    add_entry(members, key, False)


def add_all(members: Any, keys: Any, /) -> None:
    require(not isinstance(keys, (set, frozenset, dict)))  # those make room at once
    for key in keys:
        add(members, key)


def set_of(keys: Any = (), /) -> Any:
    add_all(made := new_set(), keys)
    return made


# Numbers


def is_close(a: Any, b: Any, *, rel_tol: Any = 1e-09, abs_tol: Any = 0.0) -> bool:
    a, b = float(a), float(b)
    gap = abs(b - a)
    require(rel_tol >= 0 and abs_tol >= 0 and gap < 1e308)
    return bool(gap <= abs(rel_tol * b) or gap <= abs(rel_tol * a) or gap <= abs_tol)


def product_of(iterable: Any, /, *, start: Any = 1) -> Any:
    for item in iterable:
        start = start * item
    return start


def are_close(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08) -> Any:
    a = a if type(a) in (int, float, bool) else np.asarray(a)
    b = float(b) if type(b) in (int, float, bool) else np.asarray(b) * 1.0
    require(np.all(np.isfinite(a)) and np.all(np.isfinite(b)))
    return np.less_equal(abs(a - b), atol + rtol * abs(b))


def are_all_close(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08) -> bool:
    return bool(np.all(are_close(a, b, rtol, atol)))


def differences(a: Any) -> Any:
    a = np.asarray(a)
    return a[..., 1:] != a[..., :-1] if a.dtype == bool else a[..., 1:] - a[..., :-1]


def area(y: Any, *, dx: Any = 1.0) -> Any:
    y = np.asarray(y)
    return np.sum(dx * (y[..., 1:] + y[..., :-1]) / 2.0, axis=None if y.ndim == 1 else -1)


def outer(a: Any, b: Any) -> Any:
    return np.ravel(a)[:, None] * np.ravel(b)[None, :]


def count_nonzero(a: Any, axis: Any = None) -> Any:
    return np.sum(np.asarray(a) != 0, axis=axis)


def spread(a: Any, axis: Any = None) -> Any:
    return np.subtract(np.max(a, axis=axis), np.min(a, axis=axis))


def is_in(element: Any, test_elements: Any) -> Any:
    return np.asarray(np.any(np.asarray(element)[..., None] == np.ravel(test_elements), axis=-1))


def unique(ar: Any) -> Any:
    ordered = np.sort(np.ravel(ar))
    is_first = ordered == ordered
    is_first[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_first]


def median(a: Any) -> Any:
    ordered = np.sort(np.ravel(a))
    return np.mean(ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1])


def unravel(indices: Any, shape: Any) -> Any:
    rest, found = np.int64(indices), []
    require(np.all(rest >= 0) and np.asarray(indices).dtype.kind == "i")
    for length in reversed(shape):
        found.append(rest % length)
        rest = rest // length
    require(np.all(rest == 0))
    return tuple(reversed(found))


def ravel_index(multi_index: Any, dims: Any) -> Any:
    total = np.int64(0)
    for index, length in zip(multi_index, dims, strict=True):
        require(np.asarray(index).dtype.kind == "i" and np.all((index >= 0) & (index < length)))
        total = total * length + index
    return total


def interpolated(x: Any, xp: Any, fp: Any) -> Any:
    x, xs, ys = np.float64(x), np.asarray(xp, float), np.asarray(fp, float)
    require(np.ndim(x) == 0 and len(xs) == len(ys) and np.all(xs[1:] > xs[:-1]) and x == x)
    at = np.sum(xs <= x) - 1
    if at < 0 or at == len(xs) - 1 or xs[at] == x:
        return ys[max(at, np.int64(0))]
    return (ys[at + 1] - ys[at]) / (xs[at + 1] - xs[at]) * (x - xs[at]) + ys[at]


def place_among(a: Any, v: Any, side: Any = "left") -> Any:
    a, v = np.asarray(a), np.asarray(v)
    require(
        side in ("left", "right") and a.ndim == 1 and np.all(a[1:] >= a[:-1]) and np.all(v == v)
    )
    return np.sum(a < v[..., None] if side == "left" else a <= v[..., None], axis=-1)
