/* LavaGap: one line of lava or wall, with one gap in it. */
#include "../level.h"

typedef struct {
    mg_params shared;
    bool has_lava;
} Params;

static void generate(shmvec_env *env) {
    const Params *params = env->params;
    const int width = params->shared.width, height = params->shared.height;
    mg_enclose(env);
    mg_start_eastward(env, 1, 1);
    mg_put(env, width - 2, height - 2, MG_GREEN_GOAL);
    const int x = mg_random(env, 2, width - 2);
    mg_fill(env, (mg_area){x, 1, 1, height - 2}, params->has_lava ? MG_RED_LAVA : MG_GREY_WALL);

    mg_put(env, x, mg_random(env, 1, height - 1), MG_EMPTY);
}

MG_LEVEL(mg_step_to_goal, 7, MG_OWN(has_lava));
