/* DoorKey: a wall with a locked door parts the agent and the key from the goal. */
#include "../level.h"

typedef struct {
    mg_params shared;
} Params;

static void generate(shmvec_env *env) {
    const mg_params *params = env->params;
    mg_enclose(env);
    mg_put(env, params->width - 2, params->height - 2, MG_GREEN_GOAL);
    const int wall = mg_random(env, 2, params->width - 2);
    mg_fill(env, (mg_area){wall, 0, 1, params->height}, MG_GREY_WALL);
    const mg_search near_side = {.area = {0, 0, wall, params->height}};
    mg_place_agent(env, near_side);
    mg_put(env, wall, mg_random(env, 1, params->height - 2), MG_LOCKED_DOOR + MG_YELLOW);
    mg_place(env, MG_KEY + MG_YELLOW, near_side);
}

MG_LEVEL(mg_step_to_goal, 7);
