/* DistShift: two strips of lava, of which the second lies in a row of your choice. */
#include "../level.h"

typedef struct {
    mg_params shared;
    mg_start start;
    int32_t strip2_row;
} Params;

static void generate(shmvec_env *env) {
    const Params *params = env->params;
    const int width = params->shared.width;
    mg_enclose(env);
    mg_put(env, width - 2, 1, MG_GREEN_GOAL);
    mg_fill(env, (mg_area){3, 1, width - 6, 1}, MG_RED_LAVA);
    mg_fill(env, (mg_area){3, params->strip2_row, width - 6, 1}, MG_RED_LAVA);
    mg_start_at(env, params->start);
}

MG_LEVEL(mg_step_to_goal, 7, MG_START_FIELDS, MG_OWN(strip2_row));
