/* The mountain car with a continuous force, with Gymnasium's order of arithmetic.
 *
 * Gymnasium mixes float32, float64 and Python numbers here, and a clipped value takes the type of
 * its bound. So the precision of each operation differs from env to env: all is in `numbers`. */
#include "mountain_car_continuous.h"

#include "mountain_car_bounds.h"
#include "numerics/exact.h"
#include "numerics/groups.h"
#include "reset_bounds.h"

typedef MountainCarContinuousParams Params;
typedef MountainCarContinuousState State;
_Static_assert(sizeof(Params) <= GROUP_STRUCT_LIMIT, "too large for step_in_groups");

typedef struct {
    float values[2];
} Observation;

typedef struct {
    double force[1];
} Action;

static void reset(shmvec_env *env) {
    double position = draw_within_bounds(env);
    *(State *)env->state = (State){{position, SHMVEC_NP_FLOAT64}, {0, SHMVEC_NP_FLOAT64}, true};
    *(Observation *)env->obs = (Observation){{position, 0}};
}

typedef struct {
    numbers min_action, max_action, power;
    numbers min_position, max_position, max_speed, goal_position, goal_velocity;
} Physics;

LANES_INLINE Physics physics_of(group_params params) {
    return (Physics){
        .min_action = PARAM(params, min_action),
        .max_action = PARAM(params, max_action),
        .power = PARAM(params, power),
        .min_position = PARAM(params, min_position),
        .max_position = PARAM(params, max_position),
        .max_speed = PARAM(params, max_speed),
        .goal_position = PARAM(params, goal_position),
        .goal_velocity = PARAM(params, goal_velocity),
    };
}

static void step_groups(const shmvec_block *block) {
    bundle action, effort, phase, slope;
    FOR_EACH_GROUP (g, block) {
        action[g] = continuous_action(block, g).value;
        phase[g] = numbers_multiply(literal(3), GET_STATE(block, g, position)).value;
    }
    bundle_cos(slope, phase, groups_in(block));
    bundle_square(effort, action, groups_in(block));

    FOR_EACH_GROUP_WITH (g, block, p, physics_of) {
        numbers force = continuous_action(block, g);
        force = numbers_min(numbers_max(force, p.min_action), p.max_action);
        numbers downhill = numbers_of(0.0025 * slope[g], SHMVEC_PY_FLOAT);
        numbers acceleration = numbers_subtract(numbers_multiply(force, p.power), downhill);

        numbers velocity = numbers_add(GET_STATE(block, g, velocity), acceleration);
        velocity = numbers_max(numbers_min(velocity, p.max_speed), numbers_negate(p.max_speed));
        numbers position = numbers_add(GET_STATE(block, g, position), velocity);
        position = numbers_max(numbers_min(position, p.max_position), p.min_position);

        lane_mask hit_wall = numbers_equal(position, p.min_position) & (velocity.value < 0);
        velocity = numbers_select(hit_wall, literal(0), velocity);
        lane_mask arrived = numbers_at_least(position, p.goal_position) &
                            numbers_at_least(velocity, p.goal_velocity);

        SET_STATE(block, g, position, numbers_as_float32(position));
        SET_STATE(block, g, velocity, numbers_as_float32(velocity));
        SET_OBSERVATION(block, g, position.value, velocity.value);
        set_reward(block, g, lanes_where(arrived, lanes_of(100)) - effort[g] * 0.1);
        set_terminated(block, g, arrived);
    }
}

WIDE_TWIN const shmvec_kernel wide_mountain_car_continuous;

static void step_block(const shmvec_block *block) {
    step_in_groups(block, step_groups, WIDE_TWIN_OF(mountain_car_continuous));
}

// clang-format off
SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params,
        SHMVEC_FIELD(Params, min_action, .value = -1.0),
        SHMVEC_FIELD(Params, max_action, .value = 1.0),
        SHMVEC_FIELD(Params, power, .value = 0.0015),
        SHMVEC_FIELD(Params, min_position, .value = MIN_POSITION),
        SHMVEC_FIELD(Params, max_position, .value = MAX_POSITION),
        SHMVEC_FIELD(Params, max_speed, .value = MAX_SPEED),
        SHMVEC_FIELD(Params, goal_position, .value = 0.45),
        SHMVEC_FIELD(Params, goal_velocity, .value = 0)),
    .options = RESET_BOUNDS(-0.6, -0.4),
    .state = SHMVEC_RECORD(State,
        SHMVEC_FIELD(State, position, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, velocity, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, has_state, .flags = SHMVEC_HIDDEN)),
    .observation = SHMVEC_RECORD(Observation,
        SHMVEC_FIELD(Observation, values, .lows = LOWS, .highs = HIGHS)),
    .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, force, .low = -1, .high = 1)),
    .draw = mountain_car_continuous_draw, .frame_width = 600, .frame_height = 400,
    .reset = reset,
    .step_block = step_block,
    .step_ns = 27);
// clang-format on
