/* LunarLander, with Gymnasium's order of arithmetic: doubles here, float32 in the engine. */
#include "draw.h"
#include "envs/box2d/figure_fields.h"
#include "exhaust.h"
#include "physics/step.h"
#include "rig.h"

#include <string.h>

typedef LanderParams Params;
typedef LanderState State;
_Static_assert(SHMVEC_MAX_BLOCK <= PHYS_MAX_WORLDS, "a block must fit one call of the engine");

typedef struct {
    float values[8];
} Observation;

/* The discrete action, or the main and side throttles. */
typedef union {
    int64_t choice;
    double throttles[2];
} Action;

enum { NOTHING, LEFT_ENGINE, MAIN_ENGINE, RIGHT_ENGINE };

#define SCALE LANDER_SCALE
#define MAIN_ENGINE_POWER 13.0
#define SIDE_ENGINE_POWER 0.6
#define INITIAL_RANDOM 1000.0
#define LEG_SPRING_TORQUE 40

static void make_terrain(State *state, shmvec_rng *rng) {
    enum { HEIGHTS = LANDER_CHUNKS + 1, MIDDLE = LANDER_CHUNKS / 2 };
    state->helipad_x1 = lander_chunk_x(MIDDLE - 1);
    state->helipad_x2 = lander_chunk_x(MIDDLE + 1);
    state->helipad_y = LANDER_HEIGHT / 4;
    double heights[HEIGHTS];
    for (int i = 0; i < HEIGHTS; i++) {
        double drawn = shmvec_uniform(rng, 0, LANDER_HEIGHT / 2);
        heights[i] = MIDDLE - 2 <= i && i <= MIDDLE + 2 ? state->helipad_y : drawn;
    }

    phys_vec from = {0, 0}, to = phys_vec_of(LANDER_WIDTH, 0);
    phys_insert_piece(state->pieces, 0, phys_edge_piece(from, to, DEFAULT_FRICTION, 0));
    for (int i = 0; i < LANDER_CHUNKS; i++, from = to) {
        double before = heights[(i + HEIGHTS - 1) % HEIGHTS];
        state->terrain_y[i] = 0.33 * (before + heights[i] + heights[i + 1]);
        to = phys_vec_of(lander_chunk_x(i), state->terrain_y[i]);
        if (i > 0) {
            phys_insert_piece(state->pieces, i, phys_edge_piece(from, to, 0.1f, i));
        }
    }
}

static void begin_episode(const shmvec_env *env) {
    const Params *params = env->params;
    State *state = env->state;
    make_terrain(state, env->rng);
    state->gravity = (float)params->gravity;
    state->has_state = true;
    state->has_prev_shaping = false;
    lander_clear_exhaust(env->scenery);

    const double x = LANDER_WIDTH / 2, y = LANDER_HEIGHT;
    phys_body *hull = &state->bodies[LANDER_HULL];
    *hull = phys_new_body(&lander_rig.parts[LANDER_HULL], phys_vec_of(x, y), 0, LANDER_PIECES);
    double push_x = shmvec_uniform(env->rng, -INITIAL_RANDOM, INITIAL_RANDOM);
    double push_y = shmvec_uniform(env->rng, -INITIAL_RANDOM, INITIAL_RANDOM);
    phys_apply_force(hull, phys_vec_of(push_x, push_y));
    if (params->enable_wind) {
        state->wind_idx = shmvec_integers(env->rng, -9999, 9999);
        state->torque_idx = shmvec_integers(env->rng, -9999, 9999);
        state->has_wind = true;
    }

    for (int leg = 0; leg < 2; leg++) {
        int side = side_of_leg(leg), b = 1 + leg;
        state->bodies[b] =
            phys_new_body(&lander_rig.parts[b], phys_vec_of(x - side * LEG_AWAY / SCALE, y),
                          first_angle_of_leg(leg), LANDER_PIECES + b);
        state->joints[leg] =
            (phys_joint){.motor_speed = (float)(0.3 * side), .max_torque = LEG_SPRING_TORQUE};
    }
}

/* A signal in (-1, 1) that never repeats. */
static double gust(int64_t *index) {
    double at = (double)*index;
    *index = (int64_t)((uint64_t)*index + 1);
    return tanh(sin(0.02 * at) + sin(M_PI * 0.01 * at));
}

static void blow_wind(const shmvec_env *env) {
    const Params *params = env->params;
    State *state = env->state;
    if (!params->enable_wind || state->bodies[1].grounded || state->bodies[2].grounded) {
        return;
    }
    if (!state->has_wind) {
        shmvec_fail(env, "enable_wind was set during an episode; reset the env before it steps");
        return;
    }
    phys_body *hull = &state->bodies[LANDER_HULL];
    phys_apply_force(hull, phys_vec_of(gust(&state->wind_idx) * params->wind_power, 0));
    phys_apply_torque(hull, (float)(gust(&state->torque_idx) * params->turbulence_power));
}

typedef struct {
    double main, side; /* 0, or from 0.5 to 1 */
    double direction;  /* of the side engine: -1 or 1 */
} Throttles;

static Throttles read_action(const Params *params, const void *action) {
    if (!params->continuous) {
        int64_t choice = ((const Action *)action)->choice;
        return (Throttles){choice == MAIN_ENGINE, choice == LEFT_ENGINE || choice == RIGHT_ENGINE,
                           (double)(choice - MAIN_ENGINE)};
    }
    const double *wanted = ((const Action *)action)->throttles;
    return (Throttles){wanted[0] > 0 ? (fmin(wanted[0], 1) + 1.0) * 0.5 : 0,
                       fabs(wanted[1]) > 0.5 ? fmin(fabs(wanted[1]), 1) : 0,
                       copysign(1, wanted[1])};
}

/* One engine's firing: the exhaust leaves the point (x, y) with this impulse. */
static void fire(const shmvec_env *env, enum lander_engine engine, double throttle, double x,
                 double y, double impulse_x, double impulse_y) {
    State *state = env->state;
    if (env->scenery) {
        lander_emit(env, engine, throttle, phys_vec_of(x, y), phys_vec_of(impulse_x, impulse_y));
    }
    phys_apply_impulse(&lander_rig.parts[LANDER_HULL], &state->bodies[LANDER_HULL],
                       phys_vec_of(-impulse_x, -impulse_y), phys_vec_of(x, y));
}

static void run_engines(const shmvec_env *env, Throttles throttles) {
    double along = shmvec_uniform(env->rng, -1, 1) / SCALE;
    double across = shmvec_uniform(env->rng, -1, 1) / SCALE;
    if (throttles.main == 0 && throttles.side == 0) {
        return;
    }
    const phys_body *hull = &((const State *)env->state)->bodies[LANDER_HULL];
    double x = hull->pose.origin.x, y = hull->pose.origin.y;
    double sine = sin(hull->angle), cosine = cos(hull->angle);

    if (throttles.main > 0) {
        double down = 4 / SCALE + 2 * along;
        double ox = sine * down - cosine * across, oy = -cosine * down - sine * across;
        fire(env, LANDER_MAIN_ENGINE, throttles.main, x + ox, y + oy,
             ox * MAIN_ENGINE_POWER * throttles.main, oy * MAIN_ENGINE_POWER * throttles.main);
    }
    if (throttles.side > 0) {
        double out = 3 * across + throttles.direction * 12 / SCALE;
        double ox = sine * along - cosine * out, oy = -cosine * along - sine * out;
        fire(env, LANDER_SIDE_ENGINE, throttles.side, x + ox - sine * 17 / SCALE,
             y + oy + cosine * 14 / SCALE, ox * SIDE_ENGINE_POWER * throttles.side,
             oy * SIDE_ENGINE_POWER * throttles.side);
    }
}

static void observe(shmvec_env *env, Throttles throttles) {
    State *state = env->state;
    const phys_body *hull = &state->bodies[LANDER_HULL];
    const double half_width = LANDER_WIDTH / 2, half_height = LANDER_HEIGHT / 2;
    double x = (hull->pose.origin.x - half_width) / half_width;
    double y = (hull->pose.origin.y - (state->helipad_y + LEG_DOWN / SCALE)) / half_height;
    double vx = hull->velocity.x * half_width / FPS, vy = hull->velocity.y * half_height / FPS;
    double legs[2] = {state->bodies[1].grounded, state->bodies[2].grounded};
    *(Observation *)env->obs =
        (Observation){{x, y, vx, vy, hull->angle, 20.0 * hull->spin / FPS, legs[0], legs[1]}};

    double shaping = -100 * sqrt(x * x + y * y) - 100 * sqrt(vx * vx + vy * vy) -
                     100 * fabs(hull->angle) + 10 * legs[0] + 10 * legs[1];
    double progress = state->has_prev_shaping ? shaping - state->prev_shaping : 0;
    state->prev_shaping = shaping;
    state->has_prev_shaping = true;

    env->reward = progress - throttles.main * 0.30 - throttles.side * 0.03;
    env->reward_kind = SHMVEC_NP_FLOAT64;
    env->terminated = hull->has_touched || fabs(x) >= 1 || !hull->awake;
    if (env->terminated) {
        env->reward = hull->awake ? -100 : 100;
        env->reward_kind = SHMVEC_PY_INT;
    }
}

/* A reset ends with a step in which no engine fires. */
static void advance(const shmvec_block *block, bool resetting) {
    phys_world worlds[SHMVEC_MAX_BLOCK];
    Throttles throttles[SHMVEC_MAX_BLOCK];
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
        throttles[count] = resetting ? (Throttles){0} : read_action(env.params, env.action);
        blow_wind(&env);
        run_engines(&env, throttles[count]);
        worlds[count] = (phys_world){.bodies = state->bodies,
                                     .joints = state->joints,
                                     .contacts = state->contacts,
                                     .ground = {state->pieces, NULL, LANDER_PIECES},
                                     .gravity = {0, state->gravity}};
        indices[count++] = i;
    }

    phys_step(&lander_rig, worlds, count);

    for (int w = 0; w < count; w++) {
        shmvec_env env = shmvec_env_at(block, indices[w]);
        if (worlds[w].fault) {
            shmvec_fail(&env, "%s", phys_fault_text(worlds[w].fault));
        }
        lander_count_step(env.scenery);
        observe(&env, throttles[w]);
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

static void configure(shmvec_setup *setup) {
    if (((const Params *)setup->params)->continuous) {
        setup->action[0] = (shmvec_field)SHMVEC_FIELD(Action, throttles, .low = -1, .high = 1);
    }
}

static const double LOWS[] = {-2.5, -2.5, -10, -10, -2 * M_PI, -10, -0.0, -0.0};
static const double HIGHS[] = {2.5, 2.5, 10, 10, 2 * M_PI, 10, 1, 1};

// clang-format off
SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params,
        SHMVEC_FIELD(Params, continuous, .flags = SHMVEC_READ_ONLY),
        SHMVEC_FIELD(Params, gravity, .value = -10.0),
        SHMVEC_FIELD(Params, enable_wind),
        SHMVEC_FIELD(Params, wind_power, .value = 15.0),
        SHMVEC_FIELD(Params, turbulence_power, .value = 1.5)),
    .state = SHMVEC_RECORD(State,
        BODY_FIELDS(State, 0), BODY_FIELDS(State, 1), BODY_FIELDS(State, 2),
        JOINT_FIELDS(State, 0), JOINT_FIELDS(State, 1),
        HIDDEN_FIELD(State, prev_shaping), HIDDEN_FIELD(State, has_prev_shaping),
        HIDDEN_FIELD(State, wind_idx), HIDDEN_FIELD(State, torque_idx),
        HIDDEN_FIELD(State, has_wind), HIDDEN_FIELD(State, helipad_x1),
        HIDDEN_FIELD(State, helipad_x2), HIDDEN_FIELD(State, helipad_y),
        HIDDEN_FIELD(State, has_state)),
    .observation = SHMVEC_RECORD(Observation,
        SHMVEC_FIELD(Observation, values, .lows = LOWS, .highs = HIGHS)),
    .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, choice, .n = 4)),
    .configure = configure,
    .draw = lunar_lander_draw, .frame_width = 600, .frame_height = 400,
    .scenery_size = sizeof(LanderExhaust),
    .reset_block = reset_block,
    .step_block = step_block,
    .step_ns = 1600,
    .block_size = 256);
// clang-format on
