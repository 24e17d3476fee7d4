/* BipedalWalker, with Gymnasium's order of arithmetic: doubles here, float32 in the engine. */
#include "draw.h"
#include "envs/box2d/figure_fields.h"
#include "physics/step.h"
#include "rig.h"
#include "state.h"

#include <string.h>

typedef WalkerParams Params;
typedef WalkerState State;
_Static_assert(SHMVEC_MAX_BLOCK <= PHYS_MAX_WORLDS, "a block must fit one call of the engine");

enum { BODY_READINGS = 14 };

typedef struct {
    float values[BODY_READINGS + WALKER_RAYS];
} Observation;

typedef struct {
    double efforts[WALKER_JOINTS]; /* hip, knee, hip, knee */
} Action;

#define SCALE WALKER_SCALE
#define MOTORS_TORQUE 80
#define LIDAR_RANGE (160 / SCALE)
#define INITIAL_RANDOM 5
#define FINISH ((WALKER_TERRAIN_LENGTH - WALKER_GRASS) * WALKER_TERRAIN_STEP)

static const double MOTOR_SPEEDS[WALKER_JOINTS] = {4, 6, 4, 6};

static double lidar_offsets[WALKER_RAYS][2];

__attribute__((constructor)) static void aim_lidar(void) {
    for (int i = 0; i < WALKER_RAYS; i++) {
        double angle = 1.5 * i / 10.0;
        lidar_offsets[i][0] = sin(angle) * LIDAR_RANGE;
        lidar_offsets[i][1] = -cos(angle) * LIDAR_RANGE;
    }
}

static void begin_episode(const shmvec_env *env) {
    State *state = env->state;
    walker_make_landscape(&state->landscape, env->rng, ((const Params *)env->params)->hardcore,
                          !state->has_state);
    state->has_state = true;
    state->has_prev_shaping = false;
    state->lidar_render = 0;

    const double x = WALKER_TERRAIN_STEP * WALKER_START_PAD / 2;
    const double y = WALKER_TERRAIN_HEIGHT + 2 * LEG_H;
    const double thigh_y = y - LEG_H / 2 - LEG_DOWN, shin_y = y - LEG_H * 3 / 2 - LEG_DOWN;
    const double heights[WALKER_BODIES] = {y, thigh_y, shin_y, thigh_y, shin_y};
    for (int b = 0; b < WALKER_BODIES; b++) {
        state->bodies[b] = phys_new_body(&walker_rig.parts[b], phys_vec_of(x, heights[b]),
                                         b == WALKER_HULL ? 0 : first_angle_of_leg((b - 1) / 2),
                                         walker_body_rank(&state->landscape, b));
    }
    memset(state->joints, 0, sizeof state->joints);
    double push = shmvec_uniform(env->rng, -INITIAL_RANDOM, INITIAL_RANDOM);
    phys_apply_force(&state->bodies[WALKER_HULL], phys_vec_of(push, 0));
}

static double strength_of(double effort) {
    return fabs(effort) < 1 ? fabs(effort) : 1;
}

static void drive_motors(State *state, const Action *action) {
    for (int j = 0; j < WALKER_JOINTS; j++) {
        double effort = action->efforts[j];
        /* With a float32 effort the product is exact in a double, so it rounds as NumPy's does. */
        phys_drive(&walker_rig.hinges[j], state->bodies, &state->joints[j],
                   (float)(MOTOR_SPEEDS[j] * ((effort > 0) - (effort < 0))),
                   (float)(MOTORS_TORQUE * strength_of(effort)));
    }
}

static void scan(State *state, const phys_ground *ground, float fractions[WALKER_RAYS]) {
    phys_vec origin = state->bodies[WALKER_HULL].pose.origin, ends[WALKER_RAYS];
    for (int i = 0; i < WALKER_RAYS; i++) {
        state->lidar_ends[i][0] = origin.x + lidar_offsets[i][0];
        state->lidar_ends[i][1] = origin.y + lidar_offsets[i][1];
        ends[i] = phys_vec_of(state->lidar_ends[i][0], state->lidar_ends[i][1]);
    }
    uint32_t hits = phys_cast_rays(ground, origin, ends, fractions, WALKER_RAYS);
    for (; hits; hits &= hits - 1) {
        int i = __builtin_ctz(hits);
        phys_vec point = phys_lerp(origin, ends[i], fractions[i]);
        state->lidar_ends[i][0] = point.x;
        state->lidar_ends[i][1] = point.y;
    }
}

static void observe(const shmvec_env *env, const phys_ground *ground) {
    State *state = env->state;
    const phys_body *hull = &state->bodies[WALKER_HULL];
    float *next = ((Observation *)env->obs)->values;
    *next++ = hull->angle;
    *next++ = (float)(2.0 * hull->spin / FPS);
    *next++ = (float)(0.3 * hull->velocity.x * WALKER_WIDTH / FPS);
    *next++ = (float)(0.3 * hull->velocity.y * WALKER_HEIGHT / FPS);
    for (int j = 0; j < WALKER_JOINTS; j++) {
        const phys_hinge *hinge = &walker_rig.hinges[j];
        bool is_knee = j % 2;
        *next++ = (float)(phys_joint_angle(hinge, state->bodies) + (is_knee ? 1.0 : 0.0));
        *next++ = (float)(phys_joint_speed(hinge, state->bodies) / MOTOR_SPEEDS[j]);
        if (is_knee) {
            *next++ = state->bodies[hinge->b].grounded;
        }
    }
    scan(state, ground, next);
    state->scroll = hull->pose.origin.x - WALKER_WIDTH / 5;
}

static void score(shmvec_env *env, const Action *action) {
    State *state = env->state;
    const phys_body *hull = &state->bodies[WALKER_HULL];
    double x = hull->pose.origin.x;
    double shaping = 130 * x / SCALE - 5.0 * fabs(hull->angle);
    double reward = state->has_prev_shaping ? shaping - state->prev_shaping : 0;
    state->prev_shaping = shaping;
    state->has_prev_shaping = true;

    const double price = 0.00035 * MOTORS_TORQUE;
    bool in_float32 = env->action_kind == SHMVEC_NP_FLOAT32;
    for (int j = 0; j < WALKER_JOINTS; j++) {
        double strength = strength_of(action->efforts[j]);
        reward =
            in_float32 ? (float)reward - (float)price * (float)strength : reward - price * strength;
    }

    bool lost = hull->has_touched || x < 0;
    env->reward = lost ? -100 : reward;
    env->reward_kind = lost ? SHMVEC_PY_INT : in_float32 ? SHMVEC_NP_FLOAT32 : SHMVEC_NP_FLOAT64;
    env->terminated = lost || x > FINISH;
}

/* A reset ends with a step in which no motor works. */
static void advance(const shmvec_block *block, bool resetting) {
    static const Action idle;
    phys_world worlds[SHMVEC_MAX_BLOCK];
    int indices[SHMVEC_MAX_BLOCK], count = 0;
    for (int i = 0; i < block->count; i++) {
        if (block->skip[i]) {
            continue;
        }
        shmvec_env env = shmvec_env_at(block, i);
        State *state = env.state;
        if (resetting) {
            begin_episode(&env);
        }
        drive_motors(state, resetting ? &idle : env.action);
        const WalkerLandscape *landscape = &state->landscape;
        worlds[count] = (phys_world){
            .bodies = state->bodies,
            .joints = state->joints,
            .contacts = state->contacts,
            .ground = {landscape->pieces, landscape->obstacles, walker_piece_count(landscape)},
            .gravity = {0, -10}};
        indices[count++] = i;
    }

    phys_step(&walker_rig, worlds, count);

    for (int w = 0; w < count; w++) {
        shmvec_env env = shmvec_env_at(block, indices[w]);
        if (worlds[w].fault) {
            shmvec_fail(&env, "%s", phys_fault_text(worlds[w].fault));
        }
        observe(&env, &worlds[w].ground);
        score(&env, resetting ? &idle : env.action);
        if (!resetting) {
            shmvec_store_results(block, indices[w], &env);
        }
    }
}

static void reset_block(const shmvec_block *block) {
    advance(block, true);
}

static void step_block(const shmvec_block *block) {
    memset(block->reward, 0, (size_t)block->count * sizeof *block->reward);
    memset(block->terminated, 0, (size_t)block->count);
    advance(block, false);
}

// clang-format off
static const double LOWS[] = {-M_PI, -5, -5, -5,
                              -M_PI, -5, -M_PI, -5, -0.0,
                              -M_PI, -5, -M_PI, -5, -0.0,
                              -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
static const double HIGHS[] = {M_PI, 5, 5, 5,
                               M_PI, 5, M_PI, 5, 5,
                               M_PI, 5, M_PI, 5, 5,
                               1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params, SHMVEC_FIELD(Params, hardcore)),
    .state = SHMVEC_RECORD(State,
        BODY_FIELDS(State, 0), BODY_FIELDS(State, 1), BODY_FIELDS(State, 2),
        BODY_FIELDS(State, 3), BODY_FIELDS(State, 4),
        JOINT_FIELDS(State, 0), JOINT_FIELDS(State, 1), JOINT_FIELDS(State, 2),
        JOINT_FIELDS(State, 3),
        HIDDEN_FIELD(State, prev_shaping), HIDDEN_FIELD(State, has_prev_shaping),
        HIDDEN_FIELD(State, scroll), HIDDEN_FIELD(State, landscape.terrain_y),
        HIDDEN_FIELD(State, has_state)),
    .observation = SHMVEC_RECORD(Observation,
        SHMVEC_FIELD(Observation, values, .lows = LOWS, .highs = HIGHS)),
    .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, efforts, .low = -1, .high = 1)),
    .draw = bipedal_walker_draw, .frame_width = 600, .frame_height = 400,
    .reset_block = reset_block,
    .step_block = step_block,
    .step_ns = 9000,
    .block_size = 128);
// clang-format on
