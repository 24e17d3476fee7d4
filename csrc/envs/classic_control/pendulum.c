/* The pendulum swing-up, with Gymnasium's order of arithmetic. */
#include "pendulum.h"

#include "numerics/exact.h"
#include "numerics/groups.h"

typedef PendulumParams Params;
typedef PendulumState State;
_Static_assert(sizeof(Params) <= GROUP_STRUCT_LIMIT, "too large for step_in_groups");

typedef struct {
    double x_init, y_init; /* the largest first angle and velocity */
} Options;

typedef struct {
    float values[3];
} Observation;

typedef struct {
    double torque[1];
} Action;

static void reset(shmvec_env *env) {
    const Options *options = env->options;
    double theta = shmvec_uniform(env->rng, -options->x_init, options->x_init);
    double theta_dot = shmvec_uniform(env->rng, -options->y_init, options->y_init);
    *(State *)env->state = (State){theta, theta_dot, .has_state = true};

    lanes angle = lanes_of(theta), sine, cosine;
    bundle_sincos_rough(&sine, &cosine, &angle, 1);
    *(Observation *)env->obs = (Observation){{cosine[0], sine[0], theta_dot}};
}

typedef struct {
    lanes max_speed, dt;
    lanes gravity_gain;  /* 3g / 2l */
    numbers torque_gain; /* 3 / ml^2 */
} Physics;

LANES_INLINE Physics physics_of(group_params params) {
    numbers g = PARAM(params, g), m = PARAM(params, m), l = PARAM(params, l), l_squared;
    bundle_square_numbers(&l_squared, &l, 1);
    return (Physics){
        .max_speed = PARAM(params, max_speed.value),
        .dt = PARAM(params, dt),
        .gravity_gain =
            numbers_divide(numbers_multiply(literal(3), g), numbers_multiply(literal(2), l)).value,
        .torque_gain = numbers_divide(literal(3), numbers_multiply(m, l_squared)),
    };
}

static void step_groups(const shmvec_block *block) {
    size_t groups = groups_in(block);

    /* The torque stays float32 if the action is, so its terms are `numbers`. */
    bundle theta, theta_dot, from_bottom;
    numbers u[BUNDLE_GROUPS];
    FOR_EACH_GROUP (g, block) {
        numbers max_torque = PARAM(params_of_group(block, g), max_torque);
        u[g] = numbers_clip(continuous_action(block, g), max_torque);
        GET_STATE_PAIR(block, g, theta, &theta[g], &theta_dot[g]);
        from_bottom[g] = theta[g] + PI;
    }

    /* The tilt is theta, brought into [-pi, pi). */
    bundle tilt, tilt_squared, speed_squared, sine, cosine;
    numbers u_squared[BUNDLE_GROUPS];
    bundle_modulo(tilt, from_bottom, 2 * PI, groups);
    FOR_EACH_GROUP (g, block) {
        tilt[g] -= PI;
    }
    bundle_square(tilt_squared, tilt, groups);
    bundle_square(speed_squared, theta_dot, groups);
    bundle_square_numbers(u_squared, u, groups);
    bundle_sin(sine, theta, groups);

    FOR_EACH_GROUP_WITH (g, block, p, physics_of) {
        numbers state_cost = python_or_float64(tilt_squared[g] + 0.1 * speed_squared[g],
                                               GET_STATE(block, g, is_python));
        numbers cost = numbers_add(state_cost, numbers_multiply(literal(0.001), u_squared[g]));
        lanes acceleration = p.gravity_gain * sine[g] + numbers_multiply(p.torque_gain, u[g]).value;
        theta_dot[g] = lanes_clip(theta_dot[g] + acceleration * p.dt, -p.max_speed, p.max_speed);
        theta[g] += theta_dot[g] * p.dt;

        SET_STATE_PAIR(block, g, theta, theta[g], theta_dot[g]);
        SET_STATE(block, g, last_u, u[g]);
        set_typed_reward(block, g, numbers_negate(cost));
    }

    bundle_sincos_rough(sine, cosine, theta, groups);
    FOR_EACH_GROUP (g, block) {
        SET_OBSERVATION(block, g, cosine[g], sine[g], theta_dot[g]);
        SET_STATE(block, g, has_last_u, ALL_LANES);
        SET_STATE(block, g, is_python, NO_LANES);
    }
}

WIDE_TWIN const shmvec_kernel wide_pendulum;

static void step_block(const shmvec_block *block) {
    step_in_groups(block, step_groups, WIDE_TWIN_OF(pendulum));
    memset(block->terminated, 0, (size_t)block->count);
}

#define MAX_SPEED 8
#define MAX_TORQUE 2.0

static const double LOWS[] = {-1, -1, -MAX_SPEED};
static const double HIGHS[] = {1, 1, MAX_SPEED};

// clang-format off
SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params,
        SHMVEC_FIELD(Params, max_speed, .value = MAX_SPEED),
        SHMVEC_FIELD(Params, max_torque, .value = MAX_TORQUE),
        SHMVEC_FIELD(Params, g, .value = 10.0),
        SHMVEC_FIELD(Params, m, .value = 1.0),
        SHMVEC_FIELD(Params, l, .value = 1.0),
        SHMVEC_FIELD(Params, dt, .value = 0.05)),
    .options = SHMVEC_RECORD(Options,
        SHMVEC_FIELD(Options, x_init, .value = PI),
        SHMVEC_FIELD(Options, y_init, .value = 1.0)),
    .state = SHMVEC_RECORD(State,
        SHMVEC_FIELD(State, theta, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, theta_dot, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, last_u, .name = "torque", .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, has_last_u, .name = "has_torque", .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, is_python, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, has_state, .flags = SHMVEC_HIDDEN)),
    .observation = SHMVEC_RECORD(Observation,
        SHMVEC_FIELD(Observation, values, .lows = LOWS, .highs = HIGHS)),
    .action = SHMVEC_RECORD(Action,
        SHMVEC_FIELD(Action, torque, .low = -MAX_TORQUE, .high = MAX_TORQUE)),
    .draw = pendulum_draw, .frame_width = 500, .frame_height = 500,
    .reset = reset,
    .step_block = step_block,
    .step_ns = 25);
// clang-format on
