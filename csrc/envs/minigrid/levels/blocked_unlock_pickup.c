/* BlockedUnlockPickup: fetch a box from behind a locked door, which a ball blocks. */
#include "../level.h"
#include "../rooms.h"

typedef struct {
    mg_params shared;
} Params;

static void generate(shmvec_env *env) {
    const mg_point first = {0, 0}, second = {1, 0};
    mg_house house;
    mg_build_house(&house, env, 6);
    const int color = mg_add_thing(&house, second, MG_PRIZE + MG_BOX, MG_ANY_COLOR);
    const mg_point door = mg_add_door(&house, first, MG_EAST, MG_ANY_COLOR, true);
    mg_put(env, door.x - 1, door.y, (mg_cell)(MG_BALL + mg_random(env, 0, MG_COLORS)));
    mg_add_thing(&house, first, MG_KEY, mg_color_of(*mg_at(env, door)));
    mg_add_agent(&house, first);
    mg_state_of(env)->mission = (uint16_t)(2 * color); /* each colour has a box and a key */
}

MG_LEVEL(mg_step_to_prize, 7);
