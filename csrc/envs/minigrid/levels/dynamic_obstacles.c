/* Dynamic-Obstacles: balls wander through a room, and walking into anything loses. */
#include "../level.h"

typedef struct {
    mg_params shared;
    mg_start start;
    int32_t n_obstacles; /* their places are the spots */
} Params;

enum { OBSTACLE = MG_BALL + MG_BLUE, MOST_TRIES = 101 };

static void generate(shmvec_env *env) {
    const Params *params = env->params;
    mg_enclose(env);
    mg_put(env, params->shared.width - 2, params->shared.height - 2, MG_GREEN_GOAL);
    mg_start_at(env, params->start);
    for (int i = 0; i < params->n_obstacles; i++) {
        mg_set_spot(env, i, mg_place(env, OBSTACLE, (mg_search){.most_tries = MOST_TRIES}));
    }
}

static void step(shmvec_env *env) {
    if (!mg_can_step(env)) {
        return;
    }
    const mg_cell ahead = *mg_at(env, mg_front(env)); /* before the balls move */
    for (int i = 0; i < ((const Params *)env->params)->n_obstacles; i++) {
        mg_point from = mg_spot(env, i), to;
        if (mg_find(env, (mg_search){{from.x - 1, from.y - 1, 3, 3}, NULL, MOST_TRIES}, &to)) {
            *mg_at(env, from) = MG_EMPTY;
            *mg_at(env, to) = OBSTACLE;
            mg_set_spot(env, i, to);
        }
    }
    mg_act(env, mg_action_of(env), true);
    if (mg_action_of(env) == MG_FORWARD && ahead != MG_EMPTY && ahead != MG_GREEN_GOAL) {
        mg_lose(env, -1);
    }
}

MG_LEVEL(step, 3, MG_START_FIELDS, MG_OWN(n_obstacles, .high = MG_MAX_SPOTS));
