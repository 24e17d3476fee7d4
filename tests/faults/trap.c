/* An env that crashes or hangs on request. trap.py is the same env in Python. */
#define _GNU_SOURCE
#include <shmvec/kernel.h>

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { GO, SEGFAULT, EXIT, HANG, DAWDLE, ACTIONS };

typedef struct {
    double gain;
} Params;

typedef struct {
    int64_t victim; /* the pid that is killed halfway through the reset */
} Options;

typedef struct {
    double draw, steps, mark; /* no reset touches the mark */
} State;

typedef struct {
    int32_t order;
} Action;

typedef struct {
    double values[4];
} Obs;

static void observe(shmvec_env *env) {
    const State *state = env->state;
    double gain = ((const Params *)env->params)->gain;
    *(Obs *)env->obs = (Obs){{state->draw, state->steps, gain, state->mark}};
}

static void reset(shmvec_env *env) {
    State *state = env->state;
    state->draw = shmvec_random(env->rng);
    if (((const Options *)env->options)->victim == getpid()) {
        raise(SIGKILL);
    }
    state->steps = 0;
    observe(env);
}

static void step(shmvec_env *env) {
    State *state = env->state;
    state->steps++;
    switch (((const Action *)env->action)->order) {
    case SEGFAULT:
        *(volatile char *)(uintptr_t)(state->steps > 0) = 0;
        break;
    case EXIT:
        _exit(7);
    case HANG:
        prctl(PR_SET_NAME, "stuck");
        for (;;) {
            pause();
        }
    case DAWDLE:
        usleep(30000);
    }
    env->reward = 1;
    env->terminated = state->steps >= 8;
    observe(env);
}

// clang-format off
SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params, SHMVEC_FIELD(Params, gain, .value = 1)),
    .options = SHMVEC_RECORD(Options, SHMVEC_FIELD(Options, victim)),
    .state = SHMVEC_RECORD(State, SHMVEC_FIELD(State, mark)),
    .observation = SHMVEC_RECORD(Obs, SHMVEC_FIELD(Obs, values, .low = 0, .high = 100)),
    .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, order, .n = ACTIONS)),
    .reset = reset,
    .step = step,
    .step_ns = 100000); /* dear enough to get a worker on every core */
