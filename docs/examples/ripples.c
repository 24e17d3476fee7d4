/* A kernel on an engine, which here is just the C maths library. A drop falls into a pond of
 * `cells` cells, and the agent damps the ripples. */
#include <shmvec/engine.h>

#include <dlfcn.h>
#include <stdlib.h>

typedef struct {
    int32_t cells;
    char library[64];
} Params;

typedef struct {
    double time; /* and after it `heights`, which `open` adds */
} State;

typedef struct {
    float damping;
} Action;

typedef struct {
    void *library;
    double (*bessel)(double);
    uint32_t heights, seen; /* offsets in the state and in the observation */
} Workspace;

static void open_pond(shmvec_opening *opening) {
    const Params *params = opening->params;
    Workspace *own = opening->workspace = calloc(1, sizeof *own);
    if (!own || !(own->library = dlopen(params->library, RTLD_NOW)) ||
        !(own->bessel = dlsym(own->library, "j0"))) {
        shmvec_refuse(opening, "There is no j0 in %s.", params->library);
        return;
    }
    shmvec_kernel *kernel = opening->kernel;
    shmvec_field heights = {.member = "heights", .type = SHMVEC_FLOAT64};
    shmvec_field seen = {.member = "seen", .type = SHMVEC_FLOAT32, .low = -1, .high = 1};
    own->heights = shmvec_add_array(opening, &kernel->state, heights, params->cells);
    own->seen = shmvec_add_array(opening, &kernel->observation, seen, params->cells);
    opening->fingerprint = params->library;
}

static void close_pond(void *workspace) {
    Workspace *own = workspace;
    if (own->library) {
        dlclose(own->library);
    }
    free(own);
}

static void show(shmvec_env *env, double amplitude) {
    const Workspace *own = env->workspace;
    const Params *params = env->params;
    const State *state = env->state;
    double *heights = SHMVEC_AT(double, env->state, own->heights);
    for (int32_t i = 0; i < params->cells; i++) {
        heights[i] = amplitude * own->bessel(i - state->time);
        SHMVEC_AT(float, env->obs, own->seen)[i] = (float)heights[i];
    }
    env->reward = -heights[0] * heights[0];
}

static void reset(shmvec_env *env) {
    State *state = env->state;
    state->time = shmvec_random(env->rng);
    show(env, 1);
}

static void step(shmvec_env *env) {
    State *state = env->state;
    float damping = ((const Action *)env->action)->damping;
    if (damping < 0 || damping > 1) {
        shmvec_warn(env, "a damping of %g is taken as none", damping);
        damping = 0;
    }
    state->time += 0.25;
    show(env, 1 - damping);
}

SHMVEC_KERNEL(.params = SHMVEC_RECORD(Params,
                                      SHMVEC_FIELD(Params, cells, .value = 16, .low = 1,
                                                   .high = 1e6, .flags = SHMVEC_READ_ONLY),
                                      SHMVEC_FIELD(Params, library, .text = "libm.so.6",
                                                   .flags = SHMVEC_READ_ONLY)),
              .state = SHMVEC_RECORD(State, SHMVEC_FIELD(State, time)),
              .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, damping, .low = 0, .high = 1)),
              .open = open_pond, .close = close_pond, .reset = reset, .step = step, .uneven = true,
              .max_episode_steps = 50);
