/* CartPole (Barto, Sutton and Anderson, 1983), with Gymnasium's order of arithmetic. */
#include "cartpole.h"

#include "numerics/exact.h"
#include "reset_bounds.h"

typedef CartPoleParams Params;
typedef CartPoleState State;
_Static_assert(sizeof(Params) <= GROUP_STRUCT_LIMIT, "too large for step_in_groups");

typedef struct {
    float values[4];
} Observation;

typedef struct {
    int32_t push; /* 0: left, 1: right */
} Action;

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

LANES_INLINE Physics load_physics(const Params *p, size_t stride) {
    return (Physics){
        .gravity = lanes_load(&p->gravity, stride),
        .masspole = lanes_load(&p->masspole, stride),
        .length = lanes_load(&p->length, stride),
        .total_mass = lanes_load(&p->total_mass, stride),
        .polemass_length = lanes_load(&p->polemass_length, stride),
        .force_mag = lanes_load(&p->force_mag, stride),
        .tau = lanes_load(&p->tau, stride),
        .theta_threshold = lanes_load(&p->theta_threshold_radians, stride),
        .x_threshold = lanes_load(&p->x_threshold, stride),
        .upright_reward =
            lanes_where(~lanes_load_flags(&p->sutton_barto_reward, stride), lanes_of(1)),
        .euler = lanes_match_text(p->kinematics_integrator, stride, "euler"),
    };
}

/* A loop of its own, because in a longer one the chain of divisions would stall the processor. */
LANES_INLINE void accelerate(bundle x_acc, bundle theta_acc, const bundle theta,
                             const bundle theta_dot, const shmvec_block *block) {
    size_t groups = groups_in(block);
    const int32_t *pushes = block->action;
    bundle sine, cosine;
    bundle_sincos_small(sine, cosine, theta, groups);

    Physics p = load_physics(block->params, 0);
    for (size_t g = 0; g < groups; g++) {
        if (block->params_stride) {
            p = load_physics(params_of_group(block, g), block->params_stride);
        }
        lanes s = sine[g], c = cosine[g], spin = theta_dot[g];
        lanes force = lanes_flip(p.force_mag, lanes_load_int32(pushes + g * LANE_COUNT) == 0);
        lanes drive = (force + p.polemass_length * (spin * spin) * s) / p.total_mass;
        theta_acc[g] = (p.gravity * s - c * drive) /
                       (p.length * (4.0 / 3.0 - p.masspole * (c * c) / p.total_mass));
        x_acc[g] = drive - p.polemass_length * theta_acc[g] * c / p.total_mass;
    }
}

/* The reward of a step that ends out of bounds. */
static double fall(const Params *params, State *state) {
    bool again = state->has_fallen;
    state->steps_beyond_terminated = (state->steps_beyond_terminated + 1) * again;
    state->has_fallen = true;
    return params->sutton_barto_reward ? -1 : !again;
}

static void step_groups(const shmvec_block *block) {
    size_t groups = groups_in(block);
    State *states = block->state;
    Observation *observations = block->obs;

    bundle theta, theta_dot, x_acc, theta_acc;
    for (size_t g = 0; g < groups; g++) {
        lanes_load_pair(&states[g * LANE_COUNT].theta, sizeof(State), &theta[g], &theta_dot[g]);
    }
    accelerate(x_acc, theta_acc, theta, theta_dot, block);

    uint64_t fallen = 0;
    Physics p = load_physics(block->params, 0);
    for (size_t g = 0, i = 0; g < groups; g++, i += LANE_COUNT) {
        if (block->params_stride) {
            p = load_physics(params_of_group(block, g), block->params_stride);
        }
        lanes x, x_dot;
        lanes_load_pair(&states[i].x, sizeof(State), &x, &x_dot);

        /* Euler moves by the old velocities, and its semi-implicit form by the new. */
        lanes new_x_dot = x_dot + p.tau * x_acc[g];
        lanes new_theta_dot = theta_dot[g] + p.tau * theta_acc[g];
        lanes new_x = x + p.tau * lanes_select(p.euler, x_dot, new_x_dot);
        lanes new_theta = theta[g] + p.tau * lanes_select(p.euler, theta_dot[g], new_theta_dot);
        lane_mask out =
            (lanes_abs(new_x) > p.x_threshold) | (lanes_abs(new_theta) > p.theta_threshold);

        lanes_store4_twice(&states[i], sizeof(State), observations[i].values, sizeof(Observation),
                           new_x, new_x_dot, new_theta, new_theta_dot);
        lanes_store(block->reward + i, p.upright_reward);
        lanes_store_flags(block->terminated + i, out);
        fallen |= envs_where(out, g);
    }
    while (fallen) {
        size_t i = take_env(&fallen);
        block->reward[i] = fall(shmvec_env_at(block, (int32_t)i).params, &states[i]);
        __builtin_prefetch(&block->rng[i]); /* for the reset that follows */
    }
}

static void step_block(const shmvec_block *block) {
    step_in_groups(block, step_groups);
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
