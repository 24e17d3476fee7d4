/* Lanes of numbers that remember their Python type, and follow NumPy's promotion rules.
 *
 * An operation is in float32 if an operand is an np.float32 and none is an np.float64; a Python
 * number is then rounded first. Rounding a double sum, product or quotient of float32 operands
 * gives the very result of float32 arithmetic, so one kind of lane serves both precisions. */
#ifndef SHMVEC_NUMERICS_PROMOTION_H
#define SHMVEC_NUMERICS_PROMOTION_H

#include "lanes.h"

#include <shmvec/kernel.h>

typedef struct {
    lanes value;
    lane_mask float32, float64; /* neither: a Python number */
} numbers;

LANES_INLINE numbers numbers_of_kind(lanes value, lane_mask kind) {
    return (numbers){value, kind == SHMVEC_NP_FLOAT32, kind == SHMVEC_NP_FLOAT64};
}

LANES_INLINE numbers numbers_of(lanes value, enum shmvec_kind kind) {
    return numbers_of_kind(value, (lane_mask){0} + (int64_t)kind);
}

/* A literal in Python. */
LANES_INLINE numbers literal(double value) {
    return (numbers){.value = lanes_of(value)};
}

/* A Python number in the lanes where the mask is set, and an np.float64 in the others. */
LANES_INLINE numbers python_or_float64(lanes value, lane_mask is_python) {
    return (numbers){value, .float64 = ~is_python};
}

LANES_INLINE numbers numbers_load(const shmvec_number *first, size_t stride) {
    if (__builtin_constant_p(stride) && stride == 0) {
        return numbers_of(lanes_of(first->value), (enum shmvec_kind)first->kind);
    }
    lanes value, kind;
    lanes_load_pair(first, stride, &value, &kind);
    return numbers_of_kind(value, (lane_mask)kind);
}

LANES_INLINE lane_mask numbers_kind(numbers x) {
    return (x.float32 & SHMVEC_NP_FLOAT32) | (x.float64 & SHMVEC_NP_FLOAT64);
}

LANES_INLINE void numbers_store(shmvec_number *first, size_t stride, numbers x) {
    lanes_store_pair(first, stride, x.value, (lanes)numbers_kind(x));
}

LANES_INLINE numbers numbers_as_float32(numbers x) {
    return numbers_of(lanes_round_float32(x.value), SHMVEC_NP_FLOAT32);
}

/* `value`, converted to the type of an operation on a and b. */
LANES_INLINE numbers promoted(lanes value, numbers a, numbers b) {
    lane_mask float64 = a.float64 | b.float64;
    lane_mask float32 = (a.float32 | b.float32) & ~float64;
    return (numbers){lanes_select(float32, lanes_round_float32(value), value), float32, float64};
}

/* The value with which x enters an operation with `other`. */
LANES_INLINE lanes operand(numbers x, numbers other) {
    return lanes_select(other.float32 & ~x.float64, lanes_round_float32(x.value), x.value);
}

LANES_INLINE numbers numbers_add(numbers a, numbers b) {
    return promoted(operand(a, b) + operand(b, a), a, b);
}

LANES_INLINE numbers numbers_subtract(numbers a, numbers b) {
    return promoted(operand(a, b) - operand(b, a), a, b);
}

LANES_INLINE numbers numbers_multiply(numbers a, numbers b) {
    return promoted(operand(a, b) * operand(b, a), a, b);
}

LANES_INLINE numbers numbers_divide(numbers a, numbers b) {
    return promoted(operand(a, b) / operand(b, a), a, b);
}

LANES_INLINE numbers numbers_negate(numbers x) {
    return (numbers){-x.value, x.float32, x.float64};
}

LANES_INLINE lane_mask numbers_less(numbers a, numbers b) {
    return operand(a, b) < operand(b, a);
}

LANES_INLINE lane_mask numbers_equal(numbers a, numbers b) {
    return operand(a, b) == operand(b, a);
}

LANES_INLINE lane_mask numbers_at_least(numbers a, numbers b) {
    return operand(a, b) >= operand(b, a);
}

LANES_INLINE numbers numbers_select(lane_mask mask, numbers yes, numbers no) {
    return (numbers){lanes_select(mask, yes.value, no.value),
                     (mask & yes.float32) | (~mask & no.float32),
                     (mask & yes.float64) | (~mask & no.float64)};
}

/* Python's max and min, whose result keeps the type of the operand that won. */
LANES_INLINE numbers numbers_max(numbers x, numbers bound) {
    return numbers_select(numbers_less(x, bound), bound, x);
}

LANES_INLINE numbers numbers_min(numbers x, numbers bound) {
    return numbers_select(numbers_less(bound, x), bound, x);
}

/* numpy.clip(x, -limit, limit), which makes an array of x: a Python number becomes float64. */
LANES_INLINE numbers numbers_clip(numbers x, numbers limit) {
    x.float64 = ~x.float32;
    numbers bound = promoted(limit.value, x, limit);
    bound.value = lanes_clip(x.value, -bound.value, bound.value);
    return bound;
}

#endif
