/* The port of thermostat.py. */
#include <shmvec/kernel.h>

#include <math.h>

typedef struct {
    double target;
} Params;

typedef struct {
    double inside, outside;
    int64_t energy;
} State;

typedef struct {
    int32_t heater;
} Action;

typedef struct {
    float temperatures[2];
} Obs;

typedef struct {
    int64_t energy;
} Info;

static void observe(shmvec_env *env) {
    const State *room = env->state;
    *(Obs *)env->obs = (Obs){{(float)room->inside, (float)room->outside}};
    *(Info *)env->info = (Info){room->energy};
}

static void reset(shmvec_env *env) {
    static const double outside[] = {-5.0, 5.0, 15.0}, weather_odds[] = {0.2, 0.5, 0.3};
    State *room = env->state;
    room->inside = shmvec_uniform(env->rng, 15.0, 25.0);
    room->outside = outside[shmvec_weighted_choice(env->rng, 3, weather_odds)];
    room->energy = 0;
    observe(env);
}

static void step(shmvec_env *env) {
    const Params *params = env->params;
    State *room = env->state;
    int heater = ((const Action *)env->action)->heater;

    double draught = shmvec_normal(env->rng, 0.0, 0.3);
    room->inside += 0.05 * (room->outside - room->inside) + 0.75 * heater + draught;
    room->energy += heater;
    double error = fabs(room->inside - params->target);
    env->reward = -error - 0.1 * heater;
    env->terminated = error > 10.0;
    observe(env);
}

// clang-format off
SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params, SHMVEC_FIELD(Params, target, .value = 20, .low = 10, .high = 30)),
    .state = SHMVEC_RECORD(State,
        SHMVEC_FIELD(State, inside), SHMVEC_FIELD(State, outside), SHMVEC_FIELD(State, energy)),
    .observation = SHMVEC_RECORD(Obs, SHMVEC_FIELD(Obs, temperatures, .low = -50, .high = 50)),
    .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, heater, .n = 3)),
    .info = SHMVEC_RECORD(Info, SHMVEC_FIELD(Info, energy)),
    .reset = reset,
    .step = step,
    .max_episode_steps = 200);
