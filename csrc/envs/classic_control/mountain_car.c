/* The mountain car (Moore, 1990), with Gymnasium's order of arithmetic. */
#include "mountain_car.h"

#include "mountain_car_bounds.h"
#include "numerics/exact.h"
#include "numerics/groups.h"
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

LANES_INLINE Physics physics_of(group_params params) {
    return (Physics){
        .min_position = PARAM(params, min_position),
        .max_position = PARAM(params, max_position),
        .max_speed = PARAM(params, max_speed),
        .goal_position = PARAM(params, goal_position),
        .goal_velocity = PARAM(params, goal_velocity.value),
        .force = PARAM(params, force),
        .gravity = PARAM(params, gravity),
    };
}

static void step_groups(const shmvec_block *block) {
    bundle positions, velocities, phase, slope;
    FOR_EACH_GROUP (g, block) {
        GET_STATE_PAIR(block, g, position, &positions[g], &velocities[g]);
        phase[g] = 3 * positions[g];
    }
    bundle_cos(slope, phase, groups_in(block));

    FOR_EACH_GROUP_WITH (g, block, p, physics_of) {
        lanes acceleration = (discrete_action(block, g) - 1) * p.force + slope[g] * -p.gravity;
        lanes velocity = lanes_clip(velocities[g] + acceleration, -p.max_speed, p.max_speed);
        lanes position = lanes_clip(positions[g] + velocity, p.min_position, p.max_position);
        lane_mask hit_wall = (position == p.min_position) & (velocity < 0);
        velocity = lanes_unless(hit_wall, velocity);
        lane_mask arrived = (position >= p.goal_position) & (velocity >= p.goal_velocity);

        SET_STATE_PAIR(block, g, position, position, velocity);
        SET_STATE(block, g, is_tuple, ALL_LANES);
        SET_STATE(block, g, hit_wall, hit_wall);
        SET_OBSERVATION(block, g, position, velocity);
        set_reward(block, g, lanes_of(-1));
        set_terminated(block, g, arrived);
    }
}

static void step_block(const shmvec_block *block) {
    step_in_groups(block, step_groups, NULL); /* wide lanes gain it nothing */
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
