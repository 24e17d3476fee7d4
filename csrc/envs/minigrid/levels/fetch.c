/* Fetch: pick up the key or ball that the mission names, and no other. */
#include "../level.h"

typedef struct {
    mg_params shared;
    int32_t numObjs;
} Params;

enum { KINDS = 2, PHRASINGS = 5, MOST_THINGS = 256 };

static void generate(shmvec_env *env) {
    const int count = ((const Params *)env->params)->numObjs;
    mg_state *state = env->state;
    mg_cell things[MOST_THINGS];
    mg_enclose(env);
    for (int i = 0; i < count; i++) {
        things[i] = mg_random_thing(env, KINDS);
        mg_place(env, things[i], (mg_search){0});
    }
    mg_place_agent(env, (mg_search){0});
    state->wanted = things[mg_random(env, 0, count)];
    state->mission = (uint16_t)(mg_random(env, 0, PHRASINGS) * MG_COLORS * KINDS +
                                mg_thing_number(state->wanted, KINDS));
}

static void step(shmvec_env *env) {
    const mg_state *state = env->state;
    if (mg_step(env) && state->carrying != MG_EMPTY) {
        if (state->carrying == state->wanted) {
            mg_win(env);
        } else {
            mg_lose(env, 0);
        }
    }
}

MG_LEVEL(step, 7, MG_OWN(numObjs, .low = 1, .high = MOST_THINGS));
