/* A kernel that uses everything a declaration offers, and misbehaves on request. */
#include <shmvec/kernel.h>

typedef struct {
    int32_t sides;
    double gain[2];
    char label[8];
    bool crash_in_configure;
} Params;

typedef struct {
    int64_t start;
} Options;

typedef struct {
    int64_t count;
} State;

typedef struct {
    int32_t command;
    int64_t dials[2];
    float push[2];
} Action;

typedef struct {
    uint8_t image[6];
    int64_t die, dials[2];
    double push[2];
} Obs;

typedef struct {
    int64_t count;
    bool odd;
} Info;

enum { GO = -1, FAIL, CRASH };

static void crash(void) {
    volatile int *volatile nowhere = NULL;
    *nowhere = 1;
}

static void configure(shmvec_setup *setup) {
    const Params *params = setup->params;
    if (params->crash_in_configure) {
        crash();
    } else if (params->sides == 13) {
        shmvec_refuse(setup, "%s is unlucky", params->label);
    }
    setup->observation[1].n = params->sides - 1;
}

static void observe(shmvec_env *env) {
    int64_t count = ((State *)env->state)->count;
    Obs *obs = env->obs;
    obs->image[5] = (uint8_t)count;
    obs->die = shmvec_choice(env->rng, ((const Params *)env->params)->sides - 1);
    *(Info *)env->info = (Info){count, true};
    env->omitted_info = count % 2 ? 0 : 1 << 1;
}

static void reset(shmvec_env *env) {
    ((State *)env->state)->count = ((const Options *)env->options)->start;
    observe(env);
}

static void step(shmvec_env *env) {
    const Params *params = env->params;
    const Action *action = env->action;
    if (action->command == FAIL) {
        shmvec_fail(env, "told to fail at %d", (int)((State *)env->state)->count);
        return;
    }
    if (action->command == CRASH) {
        crash();
    }
    Obs *obs = env->obs;
    for (int i = 0; i < 2; i++) {
        obs->dials[i] = action->dials[i];
        obs->push[i] = params->gain[i] * action->push[i];
    }
    env->reward = (double)++((State *)env->state)->count;
    observe(env);
}

static const int64_t DIALS[] = {3, 5};

// clang-format off
SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params,
        SHMVEC_FIELD(Params, sides, .value = 7, .low = 0, .high = 20, .flags = SHMVEC_READ_ONLY),
        SHMVEC_FIELD(Params, gain, .value = 2),
        SHMVEC_FIELD(Params, label, .text = "sink"),
        SHMVEC_FIELD(Params, crash_in_configure)),
    .options = SHMVEC_RECORD(Options, SHMVEC_FIELD(Options, start, .value = 10)),
    .state = SHMVEC_RECORD(State, SHMVEC_FIELD(State, count)),
    .observation = SHMVEC_RECORD(Obs,
        SHMVEC_FIELD(Obs, image, .shape = {2, 3}),
        SHMVEC_FIELD(Obs, die),
        SHMVEC_FIELD(Obs, dials, .name = "echo.0", .nvec = DIALS),
        SHMVEC_FIELD(Obs, push, .name = "echo.1")),
    .action = SHMVEC_RECORD(Action,
        SHMVEC_FIELD(Action, command, .n = 3, .start = GO),
        SHMVEC_FIELD(Action, dials, .nvec = DIALS),
        SHMVEC_FIELD(Action, push, .low = -1, .high = 1)),
    .info = SHMVEC_RECORD(Info, SHMVEC_FIELD(Info, count), SHMVEC_FIELD(Info, odd)),
    .configure = configure,
    .reset = reset,
    .step = step,
    .max_episode_steps = 3);
