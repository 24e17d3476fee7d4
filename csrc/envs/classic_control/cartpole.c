/* CartPole (Barto, Sutton and Anderson, 1983), with Gymnasium's order of arithmetic. */
#include "cartpole.h"

#include "numerics/exact.h"
#include "numerics/groups.h"
#include "reset_bounds.h"

typedef CartPoleParams Params;
typedef CartPoleState State;
_Static_assert(sizeof(Params) <= GROUP_STRUCT_LIMIT, "too large for step_in_groups");

typedef struct {
    float values[4];
} Observation;

typedef struct {
    int32_t push;
} Action;

enum { LEFT, RIGHT };

static void reset(shmvec_env *env) {
    double x = draw_within_bounds(env), x_dot = draw_within_bounds(env);
    double theta = draw_within_bounds(env), theta_dot = draw_within_bounds(env);
    *(State *)env->state = (State){x, x_dot, theta, theta_dot, .has_state = true};
    *(Observation *)env->obs = (Observation){{x, x_dot, theta, theta_dot}};
}

typedef struct {
    lanes gravity, masspole, length, total_mass, polemass_length, force_mag, tau;
    lanes theta_threshold, x_threshold, upright_reward;
    lane_mask euler;
} Physics;

LANES_INLINE Physics physics_of(group_params params) {
    return (Physics){
        .gravity = PARAM(params, gravity),
        .masspole = PARAM(params, masspole),
        .length = PARAM(params, length),
        .total_mass = PARAM(params, total_mass),
        .polemass_length = PARAM(params, polemass_length),
        .force_mag = PARAM(params, force_mag),
        .tau = PARAM(params, tau),
        .theta_threshold = PARAM(params, theta_threshold_radians),
        .x_threshold = PARAM(params, x_threshold),
        .upright_reward = lanes_unless(PARAM(params, sutton_barto_reward), lanes_of(1)),
        .euler = PARAM_IS(params, kinematics_integrator, "euler"),
    };
}

/* Euler moves by the old velocity, and its semi-implicit form by the new. */
LANES_INLINE void integrate(const Physics *p, lanes *position, lanes *velocity,
                            lanes acceleration) {
    lanes old_velocity = *velocity;
    *velocity += p->tau * acceleration;
    *position += p->tau * lanes_select(p->euler, old_velocity, *velocity);
}

/* The reward of a step that ends out of bounds. */
static double fall(const Params *params, State *state) {
    bool again = state->has_fallen;
    state->steps_beyond_terminated = (state->steps_beyond_terminated + 1) * again;
    state->has_fallen = true;
    return params->sutton_barto_reward ? -1 : !again;
}

static void step_groups(const shmvec_block *block) {
    bundle thetas, theta_dots, sines, cosines;
    FOR_EACH_GROUP (g, block) {
        GET_STATE_PAIR(block, g, theta, &thetas[g], &theta_dots[g]);
    }
    bundle_sincos_small(sines, cosines, thetas, groups_in(block));

    /* A pass of its own: in a longer one, the chain of divisions would stall the processor. */
    bundle x_acc, theta_acc;
    FOR_EACH_GROUP_WITH (g, block, p, physics_of) {
        lanes s = sines[g], c = cosines[g], theta_dot = theta_dots[g];
        lanes force = lanes_flip(p.force_mag, discrete_action(block, g) == LEFT);
        lanes drive = (force + p.polemass_length * (theta_dot * theta_dot) * s) / p.total_mass;
        theta_acc[g] = (p.gravity * s - c * drive) /
                       (p.length * (4.0 / 3.0 - p.masspole * (c * c) / p.total_mass));
        x_acc[g] = drive - p.polemass_length * theta_acc[g] * c / p.total_mass;
    }

    uint64_t fallen = 0;
    FOR_EACH_GROUP_WITH (g, block, p, physics_of) {
        lanes x, x_dot, theta = thetas[g], theta_dot = theta_dots[g];
        GET_STATE_PAIR(block, g, x, &x, &x_dot);

        integrate(&p, &x, &x_dot, x_acc[g]);
        integrate(&p, &theta, &theta_dot, theta_acc[g]);
        lane_mask out = (lanes_abs(x) > p.x_threshold) | (lanes_abs(theta) > p.theta_threshold);

        SET_OBSERVED_STATE(block, g, x, x_dot, theta, theta_dot);
        set_reward(block, g, p.upright_reward);
        set_terminated(block, g, out);
        fallen |= envs_where(out, g);
    }
    while (fallen) {
        size_t i = take_env(&fallen);
        block->reward[i] = fall(shmvec_env_at(block, (int32_t)i).params, (State *)block->state + i);
        __builtin_prefetch(&block->rng[i]); /* for the reset that follows */
    }
}

static void step_block(const shmvec_block *block) {
    step_in_groups(block, step_groups, NULL); /* wide lanes gain it nothing */
}

#define X_LIMIT 2.4
#define THETA_LIMIT (12 * 2 * PI / 360)

static const double LOWS[] = {-2 * X_LIMIT, -INFINITY, -2 * THETA_LIMIT, -INFINITY};
static const double HIGHS[] = {2 * X_LIMIT, INFINITY, 2 * THETA_LIMIT, INFINITY};

// clang-format off
SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params,
        SHMVEC_FIELD(Params, gravity, .value = 9.8),
        SHMVEC_FIELD(Params, masscart, .value = 1.0),
        SHMVEC_FIELD(Params, masspole, .value = 0.1),
        SHMVEC_FIELD(Params, length, .value = 0.5),
        SHMVEC_FIELD(Params, total_mass, .value = 0.1 + 1.0),
        SHMVEC_FIELD(Params, polemass_length, .value = 0.1 * 0.5),
        SHMVEC_FIELD(Params, force_mag, .value = 10.0),
        SHMVEC_FIELD(Params, tau, .value = 0.02),
        SHMVEC_FIELD(Params, theta_threshold_radians, .value = THETA_LIMIT),
        SHMVEC_FIELD(Params, x_threshold, .value = X_LIMIT),
        SHMVEC_FIELD(Params, kinematics_integrator, .text = "euler"),
        SHMVEC_FIELD(Params, sutton_barto_reward, .name = "_sutton_barto_reward")),
    .options = RESET_BOUNDS(-0.05, 0.05),
    .state = SHMVEC_RECORD(State,
        SHMVEC_FIELD(State, x, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, x_dot, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, theta, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, theta_dot, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, steps_beyond_terminated, .name = "steps_since_fall",
                     .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, has_fallen, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, has_state, .flags = SHMVEC_HIDDEN)),
    .observation = SHMVEC_RECORD(Observation,
        SHMVEC_FIELD(Observation, values, .lows = LOWS, .highs = HIGHS)),
    .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, push, .n = 2)),
    .draw = cartpole_draw, .frame_width = 600, .frame_height = 400,
    .reset = reset,
    .step_block = step_block,
    .step_ns = 10);
// clang-format on
