/* The mountain car (Moore, 1990), with Gymnasium's order of arithmetic. */
#include "mountain_car.h"

#include "mountain_car_bounds.h"
#include "numerics/exact.h"
#include "reset_bounds.h"

typedef MountainCarParams Params;
typedef MountainCarState State;
_Static_assert(sizeof(Params) <= GROUP_STRUCT_LIMIT, "too large for step_in_groups");

typedef struct {
    float values[2];
} Observation;

typedef struct {
    int32_t push; /* 0: left, 1: none, 2: right */
} Action;

static void reset(shmvec_env *env) {
    double position = draw_within_bounds(env);
    *(State *)env->state = (State){position, 0, .has_state = true};
    *(Observation *)env->obs = (Observation){{position, 0}};
}

typedef struct {
    lanes min_position, max_position, max_speed, goal_position, goal_velocity, force, gravity;
} Physics;

LANES_INLINE Physics load_physics(const Params *p, size_t stride) {
    return (Physics){
        .min_position = lanes_load(&p->min_position, stride),
        .max_position = lanes_load(&p->max_position, stride),
        .max_speed = lanes_load(&p->max_speed, stride),
        .goal_position = lanes_load(&p->goal_position, stride),
        .goal_velocity = lanes_load(&p->goal_velocity.value, stride),
        .force = lanes_load(&p->force, stride),
        .gravity = lanes_load(&p->gravity, stride),
    };
}

static void step_groups(const shmvec_block *block) {
    size_t groups = groups_in(block);
    State *states = block->state;
    Observation *observations = block->obs;
    const int32_t *pushes = block->action;

    bundle positions, velocities, phase, slope;
    for (size_t g = 0, i = 0; g < groups; g++, i += LANE_COUNT) {
        lanes_load_pair(&states[i].position, sizeof(State), &positions[g], &velocities[g]);
        phase[g] = 3 * positions[g];
    }
    bundle_cos(slope, phase, groups);

    Physics p = load_physics(block->params, 0);
    for (size_t g = 0, i = 0; g < groups; g++, i += LANE_COUNT) {
        if (block->params_stride) {
            p = load_physics(params_of_group(block, g), block->params_stride);
        }
        lanes acceleration = (lanes_load_int32(pushes + i) - 1) * p.force + slope[g] * -p.gravity;
        lanes velocity = lanes_clip(velocities[g] + acceleration, -p.max_speed, p.max_speed);
        lanes position = lanes_clip(positions[g] + velocity, p.min_position, p.max_position);
        lane_mask hit_wall = (position == p.min_position) & (velocity < 0);
        velocity = lanes_where(~hit_wall, velocity);

        lanes_store_pair(&states[i].position, sizeof(State), position, velocity);
        for (size_t k = 0; k < LANE_COUNT; k++) {
            states[i + k].is_tuple = true;
            states[i + k].hit_wall = lanes_bits(hit_wall) >> k & 1;
        }
        lanes_store_floats2(observations[i].values, sizeof(Observation), position, velocity);
        lanes_store(block->reward + i, lanes_of(-1));
        lanes_store_flags(block->terminated + i,
                          (position >= p.goal_position) & (velocity >= p.goal_velocity));
    }
}

static void step_block(const shmvec_block *block) {
    step_in_groups(block, step_groups);
}

// clang-format off
SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params,
        SHMVEC_FIELD(Params, min_position, .value = MIN_POSITION),
        SHMVEC_FIELD(Params, max_position, .value = MAX_POSITION),
        SHMVEC_FIELD(Params, max_speed, .value = MAX_SPEED),
        SHMVEC_FIELD(Params, goal_position, .value = 0.5),
        SHMVEC_FIELD(Params, goal_velocity, .value = 0),
        SHMVEC_FIELD(Params, force, .value = 0.001),
        SHMVEC_FIELD(Params, gravity, .value = 0.0025)),
    .options = RESET_BOUNDS(-0.6, -0.4),
    .state = SHMVEC_RECORD(State,
        SHMVEC_FIELD(State, position, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, velocity, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, is_tuple, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, hit_wall, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, has_state, .flags = SHMVEC_HIDDEN)),
    .observation = SHMVEC_RECORD(Observation,
        SHMVEC_FIELD(Observation, values, .lows = LOWS, .highs = HIGHS)),
    .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, push, .n = 3)),
    .draw = mountain_car_draw, .frame_width = 600, .frame_height = 400,
    .reset = reset,
    .step_block = step_block,
    .step_ns = 11);
// clang-format on
