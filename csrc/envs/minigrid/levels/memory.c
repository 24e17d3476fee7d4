/* Memory: at the end of a hallway, turn to the thing that is like the one in the first room. */
#include "../level.h"

typedef struct {
    mg_params shared;
    bool random_length;
} Params;

enum { RIGHT_WAY, WRONG_WAY }; /* the spots */

static void generate(shmvec_env *env) {
    const Params *params = env->params;
    const int size = params->shared.width, middle = size / 2;
    mg_enclose(env);
    const int end = params->random_length ? mg_random(env, 4, size - 2) : size - 3;
    for (int side = -1; side <= 1; side += 2) {
        mg_fill(env, (mg_area){1, middle + 2 * side, 4, 1}, MG_GREY_WALL);
        mg_fill(env, (mg_area){4, middle + side, end - 3, 1}, MG_GREY_WALL);
    }
    mg_fill(env, (mg_area){end, 0, 1, size}, MG_GREY_WALL);
    mg_put(env, end, middle, MG_EMPTY);
    mg_fill(env, (mg_area){end + 2, 0, 1, size}, MG_GREY_WALL);
    mg_start_eastward(env, mg_random(env, 1, end + 1), middle);

    const mg_cell things[2] = {MG_KEY + MG_GREEN, MG_BALL + MG_GREEN};
    const int cue = mg_random(env, 0, 2), lower = mg_random(env, 0, 2);
    mg_put(env, 1, middle - 1, things[cue]);
    mg_put(env, end + 1, middle - 2, things[1 - lower]);
    mg_put(env, end + 1, middle + 2, things[lower]);
    const int side = cue == lower ? 1 : -1;
    mg_set_spot(env, RIGHT_WAY, (mg_point){end + 1, middle + side});
    mg_set_spot(env, WRONG_WAY, (mg_point){end + 1, middle - side});
}

static void step(shmvec_env *env) {
    if (!mg_can_step(env)) {
        return;
    }
    mg_act(env, mg_action_of(env) == MG_PICKUP ? MG_TOGGLE : mg_action_of(env), false);
    if (mg_same(mg_state_of(env)->agent, mg_spot(env, RIGHT_WAY))) {
        mg_win(env);
    } else if (mg_same(mg_state_of(env)->agent, mg_spot(env, WRONG_WAY))) {
        mg_lose(env, 0);
    }
}

MG_LEVEL(step, 7, MG_OWN(random_length));
