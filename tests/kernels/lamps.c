/* A row of lamps, as many as a parameter says. An action flips some, and a reset shuffles them. */
#include <shmvec/kernel.h>

enum { MOST = 8 };

typedef struct {
    int64_t count;
} Params;

typedef struct {
    int8_t lit[MOST];
    float glow[2 * MOST];
} Obs;

typedef struct {
    int32_t flips[MOST];
} Action;

static void configure(shmvec_setup *setup) {
    const Params *params = setup->params;
    shmvec_set_shape(setup, &setup->observation[0], params->count);
    shmvec_set_shape(setup, &setup->observation[1], 2, params->count);
    shmvec_set_shape(setup, &setup->action[0], params->count);
}

static void glow(shmvec_env *env, int64_t count) {
    Obs *obs = env->obs;
    for (int64_t i = 0; i < 2 * count; i++) {
        obs->glow[i] = (float)(obs->lit[i % count] * i);
    }
}

static void reset(shmvec_env *env) {
    const int64_t count = ((const Params *)env->params)->count;
    Obs *obs = env->obs;
    *obs = (Obs){.lit = {1}};
    shmvec_shuffle(env->rng, obs->lit, count, sizeof *obs->lit);
    glow(env, count);
}

static void step(shmvec_env *env) {
    const int64_t count = ((const Params *)env->params)->count;
    Obs *obs = env->obs;
    for (int64_t i = 0; i < count; i++) {
        obs->lit[i] ^= (int8_t)((const Action *)env->action)->flips[i];
    }
    env->terminated = obs->lit[0];
    glow(env, count);
}

// clang-format off
SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params, SHMVEC_FIELD(Params, count, .value = 3, .flags = SHMVEC_READ_ONLY)),
    .state = SHMVEC_OPAQUE(int64_t),
    .observation = SHMVEC_RECORD(Obs,
        SHMVEC_FIELD(Obs, lit, .n = 2, .flags = SHMVEC_BINARY), SHMVEC_FIELD(Obs, glow, .high = 16)),
    .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, flips, .n = 2, .flags = SHMVEC_BINARY)),
    .configure = configure,
    .reset = reset,
    .step = step);
