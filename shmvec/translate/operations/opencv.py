"""For images of bytes: `cv2.resize` with `INTER_AREA`, and `cv2.cvtColor` to gray.

Each way of resizing is a weighted sum along the rows and then one down the columns. The weights and
the rounding are OpenCV's. Since its builds differ, the installed one is tried on some images first.
"""

import functools
import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from shmvec.kernels.abi.library import instruction_set
from shmvec.translate import arrays
from shmvec.translate.context import Context
from shmvec.translate.errors import Unsupported
from shmvec.translate.operations.table import foreign
from shmvec.translate.values import Array, Shape, Value, c_strides, literal, model

_ONE = 2048  # in the fixed point with which images are enlarged
_SLIVER = 1e-3  # a smaller part of a pixel is left out
_STRIP, _WINDOW, _MOST_TAPS = 8, 16, 8  # as in shmvec/images.h
_GRAY_SHIFT, _RED_GREEN_BLUE = 15, (9798, 19235, 3735)
Taps = tuple[Any, Any]
"""For each tap and each pixel of the result along an axis: the source's pixel, and its weight."""


@dataclass
class _Recipe:
    across: Taps
    down: Taps
    is_fixed_point: bool = False
    scale: np.float32 | None = None
    """Of the total, which is then rounded to even. Without one, it is a quarter, rounded up."""


def _padded(rows: list[list[tuple[int, float]]], dtype: type) -> Taps:
    most = max(map(len, rows))
    table = np.array([row + [(row[-1][0], 0)] * (most - len(row)) for row in rows]).T
    return np.ascontiguousarray(table[0], np.int32), np.ascontiguousarray(table[1], dtype)


def _by_area(old: int, new: int) -> Taps:
    scale, rows = 1 / (new / old), []
    for pixel in range(new):
        start = pixel * scale
        end, width = start + scale, min(scale, old - start)
        last = min(math.floor(end), old - 1)
        first = min(math.ceil(start), last)
        covers = [(first - 1, first - start), *((each, 1) for each in range(first, last))]
        covers.append((last, min(end - last, 1, width)))
        rows.append([(each, part / width) for each, part in covers if part > _SLIVER])
    return _padded(rows, np.float32)


def _by_blocks(old: int, new: int) -> Taps:
    side = old // new
    return _padded([[(at * side + k, 1) for k in range(side)] for at in range(new)], np.int32)


def _by_neighbours(old: int, new: int, stops_at_edge: bool) -> Taps:
    rows = []
    for pixel in range(new):
        own = math.floor(pixel * (1 / (new / old)))
        beyond = np.float32(pixel + 1 - (own + 1) * (new / old))
        share = 0 if beyond <= 0 or (stops_at_edge and own >= old - 1) else beyond % 1
        parts = np.rint(np.array([1 - share, share], np.float32) * _ONE).tolist()
        rows.append([(min(own + k, old - 1), part) for k, part in enumerate(parts)])
    return _padded(rows, np.int32)


def _recipe(shape: Shape, height: int, width: int) -> _Recipe:
    rows, columns, channels = (*shape, 1)[:3]
    if height > rows or width > columns:
        taps = _by_neighbours(columns, width, True), _by_neighbours(rows, height, False)
        return _Recipe(*taps, is_fixed_point=True)
    if rows % height or columns % width:
        return _Recipe(_by_area(columns, width), _by_area(rows, height), scale=np.float32(1))
    block = rows // height, columns // width
    is_halving = block == (2, 2) and channels in (1, 3, 4)
    scale = None if is_halving else np.float32(1) / math.prod(block)
    return _Recipe(_by_blocks(columns, width), _by_blocks(rows, height), scale=scale)


def _in_numpy(recipe: _Recipe, image: Any) -> Any:
    planes, total = image.reshape(*image.shape[:2], -1), 0
    sums: Any = sum(planes[:, at] * w[:, None] for at, w in zip(*recipe.across, strict=True))
    for at, weights in zip(*recipe.down, strict=True):
        w = weights[:, None, None]
        total += w * (sums[at] >> 4) >> 16 if recipe.is_fixed_point else w * sums[at]
    return (total + 2) >> 2 if recipe.scale is None else np.rint(np.float32(total) * recipe.scale)


@functools.lru_cache(32)
def _verified(cv2: Any, shape: Shape, height: int, width: int) -> _Recipe | None:
    recipe, rng = _recipe(shape, height, width), np.random.default_rng(0)
    for levels in (2, 4, 16, 256):  # few levels give many sums that lie halfway
        image = (rng.integers(0, levels, shape) * (255 // (levels - 1))).astype(np.uint8)
        theirs = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        if not np.array_equal(_in_numpy(recipe, image).ravel(), theirs.ravel()):
            return None
    return recipe


def _weighed(cx: Context, source: Array, taps: Taps, term: str, last: str, dtype: Any) -> Array:
    """Sums along the first axis, so that the others run in vectors. `term` has {w} and {x}."""
    places, weights = (cx.survey.tables.pointer(each.ravel()) for each in taps)
    count, length = taps[0].shape
    made = cx.allocate(dtype, (length, *source.shape[1:]))
    width = made.size // length
    with cx.code.braces(f"for (int64_t row = 0; row < {length}; row++)"):
        for k in range(count):
            cx.code.emit(
                f"const __auto_type x{k} = {source.text} + {places}[{k * length} + row] * {width};",
                f"const __auto_type w{k} = {weights}[{k * length} + row];",
            )
        total = " + ".join(term.format(w=f"w{k}", x=f"x{k}[i]") for k in range(count))
        cx.code.emit(
            "#pragma GCC ivdep",
            f"for (int64_t i = 0; i < {width}; i++) "
            f"{made.text}[row * {width} + i] = {last.format(total)};",
        )
    return made


def _turned(cx: Context, array: Array) -> Array:
    swapped = cx.call(np.swapaxes, array, 0, 1)
    assert isinstance(swapped, Array)
    return arrays.copy(cx, swapped, c_strides(swapped.shape))


def _contiguous(cx: Context, array: Array) -> Array:
    return array if array.is_contiguous else arrays.copy(cx, array, c_strides(array.shape))


def _in_strips(cx: Context, image: Array, recipe: _Recipe) -> Array | None:
    """The quick way, where four neighbours in the result come from bytes that are close."""
    rows, columns, channels = (*image.shape, 1)[:3]
    (taps, width), (taps_down, height) = recipe.across[0].shape, recipe.down[0].shape
    size, new_size = columns * channels, width * channels
    fits = size >= _WINDOW and new_size >= _STRIP and taps <= _MOST_TAPS
    is_exact = 255 * taps * taps_down < 2**24  # where the weights are whole numbers
    if instruction_set() == "baseline" or recipe.scale is None or not (fits and is_exact):
        return None
    starts = np.minimum(np.arange(0, new_size, _STRIP), new_size - _STRIP)
    pixel, channel = np.divmod(starts[:, None] + np.arange(_STRIP), channels)
    places = (recipe.across[0][:, pixel] * channels + channel).reshape(taps, -1, _STRIP // 2)
    windows = np.minimum(places.min((0, 2)), size - _WINDOW)
    picks = (places - windows[:, None]).reshape(taps, -1, _STRIP)
    if picks.max() >= _WINDOW:
        return None
    tables = (
        windows.astype(np.int32),
        picks.swapaxes(0, 1).astype(np.int32),
        recipe.across[1][:, pixel].swapaxes(0, 1).astype(np.float32),
        recipe.down[0],
        recipe.down[1].astype(np.float32),
    )
    numbers = map(literal, (rows, size, height, new_size, taps, taps_down))
    pointers = (cx.survey.tables.pointer(each.ravel()) for each in tables)
    how = ", ".join([*numbers, *pointers, literal(recipe.scale)])
    source, sums = _contiguous(cx, image), cx.allocate(np.float32, (rows, _STRIP))
    made = cx.allocate(np.uint8, (height, width, channels))
    cx.survey.tables.headers.add("images.h")
    with cx.code.into(cx.code.reserve(only_for=made.text)):
        cx.code.emit(
            f"shmvec_resize({made.text}, {source.text}, {sums.text}, (shmvec_resizing){{{how}}});"
        )
    return made


@foreign("cv2", "resize")
def _resize(cx: Context, src: Value, dsize: Value, *, interpolation: Value) -> Value:
    cv2, (width, height) = sys.modules["cv2"], cx.static(dsize, "The size of an image")
    is_image = isinstance(src, Array) and src.dtype == np.uint8 and len(src.shape) in (2, 3)
    if not (isinstance(src, Array) and is_image) or cx.static(interpolation) != cv2.INTER_AREA:
        raise Unsupported("`cv2.resize` is translated for images of bytes, with INTER_AREA.")
    answer = arrays.ask(
        lambda: cv2.resize(model(src), (width, height), interpolation=cv2.INTER_AREA)
    )
    recipe = _verified(cv2, src.shape, int(height), int(width))
    if recipe is None:
        raise Unsupported("This build of OpenCV resizes with other arithmetic.")
    if quick := _in_strips(cx, src, recipe):
        return cx.call(np.reshape, quick, answer.shape)
    sums = _weighed(cx, _turned(cx, src), recipe.across, "{w} * {x}", "{}", recipe.across[1].dtype)
    term = "({w} * ({x} >> 4) >> 16)" if recipe.is_fixed_point else "{w} * {x}"
    last = "({} + 2) >> 2"
    if recipe.scale is not None:  # adding 2^23 rounds a float to even
        last = f"(int32_t)((float)({{}}) * {literal(recipe.scale)} + 0x1p23f - 0x1p23f)"
    made = _weighed(cx, _turned(cx, sums), recipe.down, term, last, np.uint8)
    return cx.call(np.reshape, made, answer.shape)


@functools.cache
def _gray_weights(cv2: Any, code: int) -> tuple[int, ...] | None:
    ways = {cv2.COLOR_RGB2GRAY: _RED_GREEN_BLUE, cv2.COLOR_BGR2GRAY: _RED_GREEN_BLUE[::-1]}
    if code not in ways:
        raise Unsupported("`cv2.cvtColor` is translated for RGB2GRAY and BGR2GRAY.")
    image = np.random.default_rng(0).integers(0, 256, (211, 163, 3), np.uint8)
    ours = (image @ np.array(ways[code]) + (1 << _GRAY_SHIFT - 1)) >> _GRAY_SHIFT
    return ways[code] if np.array_equal(ours, cv2.cvtColor(image, code)) else None


@foreign("cv2", "cvtColor")
def _convert_color(cx: Context, src: Value, code: Value) -> Value:
    if not (
        isinstance(src, Array) and src.dtype == np.uint8 and src.shape[2:] == (3,) and src.size
    ):
        raise Unsupported("`cv2.cvtColor` is translated for images with three bytes a pixel.")
    weights = _gray_weights(sys.modules["cv2"], cx.static(code, "The conversion"))
    if weights is None:
        raise Unsupported("This build of OpenCV converts to gray with other arithmetic.")
    source, made = _contiguous(cx, src), cx.allocate(np.uint8, src.shape[:2])
    listed = ", ".join(map(str, (made.text, source.text, made.size, *weights)))
    cx.survey.tables.headers.add("images.h")
    with cx.code.into(cx.code.reserve(only_for=made.text)):
        cx.code.emit(f"shmvec_to_gray({listed});")
    return made
