/* KeyCorridor: rooms line a corridor. The prize is locked up on its right, and the key is on its
 * left. */
#include "../level.h"
#include "../rooms.h"

typedef struct {
    mg_params shared;
    int32_t room_size;
    int32_t obj_type; /* a key, a ball or a box */
} Params;

enum { LEFT, CORRIDOR, RIGHT }; /* the columns */

static void generate(shmvec_env *env) {
    static const int kinds[] = {MG_KEY, MG_BALL, MG_BOX};
    const Params *params = env->params;
    mg_house house;
    mg_build_house(&house, env, params->room_size);
    for (int row = 1; row < house.rows; row++) {
        mg_remove_north_wall(&house, (mg_point){CORRIDOR, row});
    }
    const mg_point vault = {RIGHT, mg_random(env, 0, house.rows)};
    const mg_point door = mg_add_door(&house, vault, MG_WEST, MG_ANY_COLOR, true);
    const int color = mg_add_thing(&house, vault, MG_PRIZE + kinds[params->obj_type], MG_ANY_COLOR);
    const mg_point hideout = {LEFT, mg_random(env, 0, house.rows)};
    mg_add_thing(&house, hideout, MG_KEY, mg_color_of(*mg_at(env, door)));
    mg_add_agent(&house, (mg_point){CORRIDOR, house.rows / 2});
    mg_connect_rooms(&house);
    mg_state_of(env)->mission = (uint16_t)color;
}

MG_LEVEL(mg_step_to_prize, 7, MG_OWN(room_size), MG_OWN(obj_type, .high = 2));
