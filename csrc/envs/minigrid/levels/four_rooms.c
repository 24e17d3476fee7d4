/* FourRooms: four rooms, with a gap in each wall between two of them. */
#include "../level.h"

typedef struct {
    mg_params shared;
    int32_t agent_pos[2], goal_pos[2]; /* a negative x means anywhere */
} Params;

static void generate(shmvec_env *env) {
    const Params *params = env->params;
    const int half = params->shared.width / 2;
    mg_enclose(env);
    mg_fill(env, (mg_area){half, 0, 1, 2 * half}, MG_GREY_WALL);
    mg_fill(env, (mg_area){0, half, 2 * half, 1}, MG_GREY_WALL);
    mg_put(env, half, mg_random(env, 1, half), MG_EMPTY);
    mg_put(env, mg_random(env, 1, half), half, MG_EMPTY);
    mg_put(env, half + mg_random(env, 1, half), half, MG_EMPTY);
    mg_put(env, half, half + mg_random(env, 1, half), MG_EMPTY);

    const int32_t *agent = params->agent_pos, *goal = params->goal_pos;
    if (agent[0] < 0) {
        mg_place_agent(env, (mg_search){0});
    } else {
        mg_put(env, agent[0], agent[1], MG_EMPTY);
        mg_start_at(env, (mg_start){{agent[0], agent[1]}, mg_random(env, 0, 4)});
    }
    if (goal[0] < 0) {
        mg_place(env, MG_GREEN_GOAL, (mg_search){0});
    } else {
        mg_put(env, goal[0], goal[1], MG_GREEN_GOAL);
    }
}

MG_LEVEL(mg_step_to_goal, 7, MG_OWN(agent_pos, .name = "_agent_default_pos"),
         MG_OWN(goal_pos, .name = "_goal_default_pos"));
