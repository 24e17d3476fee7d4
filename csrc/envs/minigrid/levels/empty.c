/* Empty: one room with the goal in its far corner. */
#include "../level.h"

typedef struct {
    mg_params shared;
    mg_start start;
} Params;

static void generate(shmvec_env *env) {
    const Params *params = env->params;
    mg_enclose(env);
    mg_put(env, params->shared.width - 2, params->shared.height - 2, MG_GREEN_GOAL);
    mg_start_at(env, params->start);
}

MG_LEVEL(mg_step_to_goal, 7, MG_START_FIELDS);
