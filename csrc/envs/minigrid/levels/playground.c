/* Playground: nine rooms with doors and a dozen things, and nothing to achieve. */
#include "../level.h"

typedef struct {
    mg_params shared;
} Params;

static void put_door(shmvec_env *env, int x, int y) {
    mg_put(env, x, y, (mg_cell)(MG_CLOSED_DOOR + mg_random(env, 0, MG_COLORS)));
}

static void generate(shmvec_env *env) {
    const int pitch = ((const mg_params *)env->params)->width / 3;
    mg_enclose(env);
    for (int y = 0; y < 3 * pitch; y += pitch) {
        for (int x = 0; x < 3 * pitch; x += pitch) {
            if (x < 2 * pitch) {
                mg_fill(env, (mg_area){x + pitch, y, 1, pitch}, MG_GREY_WALL);
                put_door(env, x + pitch, y + mg_random(env, 1, pitch - 1));
            }
            if (y < 2 * pitch) {
                mg_fill(env, (mg_area){x, y + pitch, pitch, 1}, MG_GREY_WALL);
                put_door(env, x + mg_random(env, 1, pitch - 1), y + pitch);
            }
        }
    }
    mg_place_agent(env, (mg_search){0});
    for (int i = 0; i < 12; i++) {
        mg_place(env, mg_random_thing(env, 3), (mg_search){0});
    }
}

MG_LEVEL(mg_step_to_goal, 7);
