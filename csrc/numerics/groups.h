/* Moves values between a block's structs and lanes, so that a kernel is left with its equations.
 *
 * The macros take a block and the number `g` of one of its groups. They find members through the
 * kernel's own types, which must be named Params, State, Observation and Action. A member's type
 * decides its form in lanes: a double is `lanes`, a bool is a `lane_mask`, and a shmvec_number is
 * `numbers`. */
#ifndef SHMVEC_NUMERICS_GROUPS_H
#define SHMVEC_NUMERICS_GROUPS_H

#include "bundles.h"
#include "promotion.h"

/* Runs the next statement once, with some variables declared. */
#define WITH_(Type, ...) for (Type __VA_ARGS__, *pending_ = (void *)1; pending_; pending_ = NULL)

/* Inside the loop, `block` points to a copy. The compiler knows that no store changes that, and
 * keeps its members in registers. */
#define FOR_EACH_GROUP(g, block)                                                                   \
    WITH_ (const shmvec_block, copy_ = *block, *block = &copy_)                                    \
        for (size_t g = 0; g < groups_in(block); g++)

/* The struct of a group's first env. */
#define FIRST_(Type, structs, g) ((Type *)(structs) + (g) * LANE_COUNT)

#define LOAD_(member, stride)                                                                      \
    _Generic((member), double: lanes_load, bool: lanes_load_flags, shmvec_number: numbers_load)(   \
        &(member), stride)

/* Parameters. A kernel has one function that turns them into a struct of lanes. */

typedef struct {
    const void *first;
    size_t stride; /* 0 if all envs share them */
} group_params;

#define PARAM(params, member) LOAD_(((const Params *)(params).first)->member, (params).stride)
#define PARAM_IS(params, member, text)                                                             \
    lanes_match_text(((const Params *)(params).first)->member, (params).stride, text)

LANES_INLINE group_params params_of_group(const shmvec_block *block, size_t g) {
    size_t stride = block->params_stride;
    __asm__("" : "+r"(g)); /* or a loop would advance these addresses even where it needs none */
    return (group_params){(const char *)block->params + g * LANE_COUNT * stride, stride};
}

/* As FOR_EACH_GROUP, with `p` set to what `function` makes of the group's parameters. It is called
 * only once if all envs share them. */
#define FOR_EACH_GROUP_WITH(g, block, p, function)                                                 \
    WITH_ (__typeof__(function((group_params){0})),                                                \
           p = function((group_params){(block)->params, 0}))                                       \
        FOR_EACH_GROUP (g, block)                                                                  \
            if ((block)->params_stride && (p = function(params_of_group(block, g)), false)) {      \
            } else

/* Fills `by_group` with pointers to the same, for a kernel that needs it in many passes. `room` has
 * a struct for each group. */
#define KEEP_FOR_EACH_GROUP(by_group, room, block, function)                                       \
    FOR_EACH_GROUP (g_, block) {                                                                   \
        size_t own_ = (block)->params_stride ? g_ : 0;                                             \
        if (own_ == g_) {                                                                          \
            (room)[g_] = function(params_of_group(block, g_));                                     \
        }                                                                                          \
        (by_group)[g_] = &(room)[own_];                                                            \
    }

/* Actions. */

/* An action that is one int32_t. */
LANES_INLINE lanes discrete_action(const shmvec_block *block, size_t g) {
    return lanes_load_int32(FIRST_(const int32_t, block->action, g));
}

/* An action that is one double, with the type that the caller gave it. */
LANES_INLINE numbers continuous_action(const shmvec_block *block, size_t g) {
    lanes value = lanes_load(FIRST_(const double, block->action, g), sizeof(double));
    return numbers_of(value, block->action_kind);
}

/* For what cannot be done in lanes, such as a random draw. `function` is given an env's index. */
LANES_INLINE lanes env_by_env(double function(const shmvec_block *, int32_t),
                              const shmvec_block *block, size_t g) {
    lanes results = {0};
    for (size_t k = 0; k < LANE_COUNT; k++) {
        results[k] = function(block, (int32_t)(g * LANE_COUNT + k));
    }
    return results;
}

/* State. A pair is a double and the one after it, which move together more cheaply. */

#define STATE_AT_(block, g, member) (FIRST_(State, (block)->state, g)->member)

#define GET_STATE(block, g, member) LOAD_(STATE_AT_(block, g, member), sizeof(State))
#define SET_STATE(block, g, member, value)                                                         \
    _Generic((value), numbers: numbers_store, lane_mask: lanes_store_bools)(                       \
        &STATE_AT_(block, g, member), sizeof(State), value)

#define GET_STATE_PAIR(block, g, member, a, b)                                                     \
    lanes_load_pair(&STATE_AT_(block, g, member), sizeof(State), a, b)
#define SET_STATE_PAIR(block, g, member, a, b)                                                     \
    lanes_store_pair(&STATE_AT_(block, g, member), sizeof(State), a, b)

/* Results. */

LANES_INLINE void store_observation_(float *first, size_t count, const lanes *values) {
    size_t stride = count * sizeof(float), i = 0;
    for (; i + 4 <= count; i += 4) {
        lanes_store_floats4(first + i, stride, values[i], values[i + 1], values[i + 2],
                            values[i + 3]);
    }
    if (i + 2 <= count) {
        lanes_store_floats2(first + i, stride, values[i], values[i + 1]);
        i += 2;
    }
    if (i < count) {
        lanes_store_float(first + i, stride, values[i]);
    }
}

/* Takes lanes for each element of an observation that is one array of floats, named `values`. */
#define SET_OBSERVATION(block, g, ...)                                                             \
    store_observation_(FIRST_(Observation, (block)->obs, g)->values,                               \
                       sizeof(Observation) / sizeof(float),                                        \
                       (lanes[sizeof(Observation) / sizeof(float)]){__VA_ARGS__})

/* For a state that begins with four doubles, which are also the whole observation. */
#define SET_OBSERVED_STATE(block, g, a, b, c, d)                                                   \
    lanes_store4_twice(FIRST_(State, (block)->state, g), sizeof(State),                            \
                       FIRST_(Observation, (block)->obs, g)->values, sizeof(Observation), a, b, c, \
                       d)

LANES_INLINE void set_reward(const shmvec_block *block, size_t g, lanes reward) {
    lanes_store(FIRST_(double, block->reward, g), reward);
}

/* For a reward whose Python type varies. */
LANES_INLINE void set_typed_reward(const shmvec_block *block, size_t g, numbers reward) {
    uint8_t *kinds = FIRST_(uint8_t, block->reward_kind, g);
    set_reward(block, g, reward.value);
    for (size_t k = 0; k < LANE_COUNT; k++) {
        kinds[k] = (uint8_t)numbers_kind(reward)[k];
    }
}

LANES_INLINE void set_terminated(const shmvec_block *block, size_t g, lane_mask terminated) {
    lanes_store_flags(FIRST_(uint8_t, block->terminated, g), terminated);
}

#endif
