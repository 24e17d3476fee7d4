/* Acrobot (Sutton, 1996; Sutton and Barto, 1998), with Gymnasium's order of arithmetic. */
#include "acrobot.h"

#include "numerics/angles.h"
#include "numerics/exact.h"
#include "numerics/groups.h"
#include "reset_bounds.h"

typedef AcrobotParams Params;
typedef AcrobotState State;
_Static_assert(sizeof(Params) <= GROUP_STRUCT_LIMIT, "too large for step_in_groups");

typedef struct {
    float values[6];
} Observation;

typedef struct {
    int32_t torque; /* an index into avail_torque */
} Action;

static void reset(shmvec_env *env) {
    float theta1 = draw_within_bounds(env), theta2 = draw_within_bounds(env);
    float dtheta1 = draw_within_bounds(env), dtheta2 = draw_within_bounds(env);
    *(State *)env->state =
        (State){theta1, theta2, dtheta1, dtheta2, .is_float32 = true, .has_state = true};
    *(Observation *)env->obs =
        (Observation){{numpy_cosf(theta1), numpy_sinf(theta1), numpy_cosf(theta2),
                       numpy_sinf(theta2), dtheta1, dtheta2}};
}

/* The parameters, and those products of them that the equations form first. */
typedef struct {
    lanes dt, max_vel_1, max_vel_2, m2, moi;
    lanes m1_lc1_sq, lc2_sq, lengths_sq, l1_lc2, two_l1_lc2;
    lanes coupling, two_coupling; /* m2 l1 lc2, and twice that */
    lanes weight1, weight2, inertia2;
    lane_mask nips;
} Physics;

LANES_INLINE Physics physics_of(group_params params) {
    const double gravity = 9.8;
    lanes m1 = PARAM(params, link_mass_1), m2 = PARAM(params, link_mass_2);
    lanes l1 = PARAM(params, link_length_1), moi = PARAM(params, link_moi);
    lanes lc1 = PARAM(params, link_com_pos_1), lc2 = PARAM(params, link_com_pos_2);
    lanes squares[3];
    bundle_square(squares, (lanes[]){l1, lc1, lc2}, 3);
    lanes l1_sq = squares[0], lc1_sq = squares[1], lc2_sq = squares[2];
    return (Physics){
        .dt = PARAM(params, dt),
        .max_vel_1 = PARAM(params, max_vel_1),
        .max_vel_2 = PARAM(params, max_vel_2),
        .m2 = m2,
        .moi = moi,
        .m1_lc1_sq = m1 * lc1_sq,
        .lc2_sq = lc2_sq,
        .lengths_sq = l1_sq + lc2_sq,
        .l1_lc2 = l1 * lc2,
        .two_l1_lc2 = 2 * l1 * lc2,
        .coupling = m2 * l1 * lc2,
        .two_coupling = 2 * m2 * l1 * lc2,
        .weight1 = (m1 * lc1 + m2 * l1) * gravity,
        .weight2 = m2 * lc2 * gravity,
        .inertia2 = m2 * lc2_sq + moi,
        .nips = PARAM_IS(params, book_or_nips, "nips"),
    };
}

/* What stays the same during a step. */
typedef struct {
    size_t groups;
    const Physics *physics[BUNDLE_GROUPS];
    bundle torque;
} Arms;

enum { THETA1, THETA2, DTHETA1, DTHETA2, DIMENSIONS };

/* The time derivative of the states y. Each draft is finished only after other work. */
static void derive(bundle rate[DIMENSIONS], bundle y[DIMENSIONS], const Arms *arms) {
    size_t groups = arms->groups;
    bundle sin2, cos2;
    sincos_doubts doubts2 = draft_sincos(sin2, cos2, y[THETA2], groups);

    /* Each link's angle from the horizontal. */
    bundle slope1, slope2, lever1, lever2;
    for (size_t g = 0; g < groups; g++) {
        slope1[g] = y[THETA1][g] - PI / 2;
        slope2[g] = y[THETA1][g] + y[THETA2][g] - PI / 2;
    }
    uint64_t lever1_doubts = draft_cos(lever1, slope1, groups);
    ask_libm(cos, cos2, y[THETA2], doubts2.cosine);

    /* The mass matrix's off-diagonal entry. */
    bundle d2, d2_sq, dtheta1_sq, dtheta2_sq;
    for (size_t g = 0; g < groups; g++) {
        const Physics *p = arms->physics[g];
        d2[g] = p->m2 * (p->lc2_sq + p->l1_lc2 * cos2[g]) + p->moi;
    }
    uint64_t dtheta1_doubts = draft_square(dtheta1_sq, y[DTHETA1], groups);
    uint64_t dtheta2_doubts = draft_square(dtheta2_sq, y[DTHETA2], groups);
    uint64_t d2_doubts = draft_square(d2_sq, d2, groups);
    uint64_t lever2_doubts = draft_cos(lever2, slope2, groups);

    ask_libm(sin, sin2, y[THETA2], doubts2.sine);
    ask_libm(cos, lever1, slope1, lever1_doubts);
    ask_libm(pow_2, dtheta1_sq, y[DTHETA1], dtheta1_doubts);
    ask_libm(pow_2, dtheta2_sq, y[DTHETA2], dtheta2_doubts);
    ask_libm(pow_2, d2_sq, d2, d2_doubts);
    ask_libm(cos, lever2, slope2, lever2_doubts);

    for (size_t g = 0; g < groups; g++) {
        const Physics *p = arms->physics[g];
        lanes dtheta1 = y[DTHETA1][g], dtheta2 = y[DTHETA2][g];
        lanes d1 =
            p->m1_lc1_sq + p->m2 * (p->lengths_sq + p->two_l1_lc2 * cos2[g]) + p->moi + p->moi;
        lanes phi2 = p->weight2 * lever2[g];
        lanes phi1 = -p->coupling * dtheta2_sq[g] * sin2[g] -
                     p->two_coupling * dtheta2 * dtheta1 * sin2[g] + p->weight1 * lever1[g] + phi2;
        /* The NIPS paper lacks this term of the book. */
        lanes centrifugal = lanes_unless(p->nips, p->coupling * dtheta1_sq[g] * sin2[g]);
        lanes ddtheta2 = (arms->torque[g] + d2[g] / d1 * phi1 - centrifugal - phi2) /
                         (p->inertia2 - d2_sq[g] / d1);
        rate[THETA1][g] = dtheta1;
        rate[THETA2][g] = dtheta2;
        rate[DTHETA1][g] = -(d2[g] * ddtheta2 + phi1) / d1;
        rate[DTHETA2][g] = ddtheta2;
    }
}

/* One step of the classical Runge-Kutta method. */
static void integrate(bundle y[DIMENSIONS], const Arms *arms) {
    static const double reach[] = {0.5, 0.5, 1}; /* of the next stage, in units of dt */
    bundle k[4][DIMENSIONS], probe[DIMENSIONS];
    derive(k[0], y, arms);
    for (int stage = 0; stage < 3; stage++) {
        for (size_t g = 0; g < arms->groups; g++) {
            lanes h = arms->physics[g]->dt * reach[stage];
            for (int d = 0; d < DIMENSIONS; d++) {
                probe[d][g] = y[d][g] + h * k[stage][d][g];
            }
        }
        derive(k[stage + 1], probe, arms);
    }
    for (size_t g = 0; g < arms->groups; g++) {
        lanes h = arms->physics[g]->dt / 6;
        for (int d = 0; d < DIMENSIONS; d++) {
            y[d][g] += h * (k[0][d][g] + 2 * k[1][d][g] + 2 * k[2][d][g] + k[3][d][g]);
        }
    }
}

static double choose_torque(const shmvec_block *block, int32_t i) {
    shmvec_env env = shmvec_env_at(block, i);
    const Params *params = env.params;
    if (block->skip[i]) {
        return 0;
    }
    double torque = params->avail_torque[((const Action *)env.action)->torque].value;
    double noise = params->torque_noise_max;
    return noise > 0 ? torque + shmvec_uniform(env.rng, -noise, noise) : torque;
}

static void step_groups(const shmvec_block *block) {
    size_t groups = groups_in(block);
    Arms arms;
    Physics physics[BUNDLE_GROUPS];
    arms.groups = groups;
    KEEP_FOR_EACH_GROUP(arms.physics, physics, block, physics_of);

    bundle y[DIMENSIONS];
    FOR_EACH_GROUP (g, block) {
        GET_STATE_PAIR(block, g, theta1, &y[THETA1][g], &y[THETA2][g]);
        GET_STATE_PAIR(block, g, dtheta1, &y[DTHETA1][g], &y[DTHETA2][g]);
        arms.torque[g] = env_by_env(choose_torque, block, g);
    }

    integrate(y, &arms);
    bundle_unwind(y[THETA1], groups);
    bundle_unwind(y[THETA2], groups);

    bundle sin1, cos1, sin2, cos2;
    bundle_sincos_rough(sin1, cos1, y[THETA1], groups);
    bundle_sincos_rough(sin2, cos2, y[THETA2], groups);

    uint64_t close_calls = 0;
    FOR_EACH_GROUP (g, block) {
        const Physics *p = arms.physics[g];
        lanes dtheta1 = lanes_min(lanes_max(y[DTHETA1][g], -p->max_vel_1), p->max_vel_1);
        lanes dtheta2 = lanes_min(lanes_max(y[DTHETA2][g], -p->max_vel_2), p->max_vel_2);
        lanes tip_height = -cos1[g] - (cos1[g] * cos2[g] - sin1[g] * sin2[g]);
        close_calls |= envs_where(lanes_abs(tip_height - 1) < 8 * ROUGH_ERROR, g);

        SET_STATE_PAIR(block, g, theta1, y[THETA1][g], y[THETA2][g]);
        SET_STATE_PAIR(block, g, dtheta1, dtheta1, dtheta2);
        SET_STATE(block, g, is_float32, NO_LANES);
        SET_OBSERVATION(block, g, cos1[g], sin1[g], cos2[g], sin2[g], dtheta1, dtheta2);
        set_reward(block, g, lanes_unless(tip_height > 1, lanes_of(-1)));
        set_terminated(block, g, tip_height > 1);
    }

    /* Where the rough height cannot tell, Gymnasium's own formula does. */
    while (close_calls) {
        size_t i = take_env(&close_calls);
        const State *state = (const State *)block->state + i;
        bool above = -cos(state->theta1) - cos(state->theta2 + state->theta1) > 1;
        block->terminated[i] = above;
        block->reward[i] = above ? 0 : -1;
    }
}

WIDE_TWIN const shmvec_kernel wide_acrobot;

static void step_block(const shmvec_block *block) {
    step_in_groups(block, step_groups, WIDE_TWIN_OF(acrobot));
}

#define MAX_VEL_1 (4 * PI)
#define MAX_VEL_2 (9 * PI)

static const double LOWS[] = {-1, -1, -1, -1, -MAX_VEL_1, -MAX_VEL_2};
static const double HIGHS[] = {1, 1, 1, 1, MAX_VEL_1, MAX_VEL_2};

// clang-format off
SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params,
        SHMVEC_FIELD(Params, dt, .value = 0.2),
        SHMVEC_FIELD(Params, link_length_1, .name = "LINK_LENGTH_1", .value = 1.0),
        SHMVEC_FIELD(Params, link_length_2, .name = "LINK_LENGTH_2", .value = 1.0),
        SHMVEC_FIELD(Params, link_mass_1, .name = "LINK_MASS_1", .value = 1.0),
        SHMVEC_FIELD(Params, link_mass_2, .name = "LINK_MASS_2", .value = 1.0),
        SHMVEC_FIELD(Params, link_com_pos_1, .name = "LINK_COM_POS_1", .value = 0.5),
        SHMVEC_FIELD(Params, link_com_pos_2, .name = "LINK_COM_POS_2", .value = 0.5),
        SHMVEC_FIELD(Params, link_moi, .name = "LINK_MOI", .value = 1.0),
        SHMVEC_FIELD(Params, max_vel_1, .name = "MAX_VEL_1", .value = MAX_VEL_1),
        SHMVEC_FIELD(Params, max_vel_2, .name = "MAX_VEL_2", .value = MAX_VEL_2),
        SHMVEC_FIELD(Params, torque_noise_max, .value = 0.0),
        SHMVEC_FIELD(Params, avail_torque[0], .name = "torque_0", .value = -1,
                     .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(Params, avail_torque[1], .name = "torque_1", .value = 0,
                     .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(Params, avail_torque[2], .name = "torque_2", .value = 1,
                     .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(Params, book_or_nips, .text = "book")),
    .options = RESET_BOUNDS(-0.1, 0.1),
    .state = SHMVEC_RECORD(State,
        SHMVEC_FIELD(State, theta1, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, theta2, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, dtheta1, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, dtheta2, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, is_float32, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, has_state, .flags = SHMVEC_HIDDEN)),
    .observation = SHMVEC_RECORD(Observation,
        SHMVEC_FIELD(Observation, values, .lows = LOWS, .highs = HIGHS)),
    .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, torque, .n = 3)),
    .draw = acrobot_draw, .frame_width = 500, .frame_height = 500,
    .reset = reset,
    .step_block = step_block,
    .step_ns = 110);
// clang-format on
