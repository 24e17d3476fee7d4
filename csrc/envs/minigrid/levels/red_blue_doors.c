/* RedBlueDoors: open the red door, and then the blue one in the opposite wall. */
#include "../level.h"

typedef struct {
    mg_params shared;
} Params;

enum { RED_DOOR, BLUE_DOOR }; /* the spots */

static void hang_door(shmvec_env *env, int spot, int x, int color) {
    const int y = mg_random(env, 1, ((const mg_params *)env->params)->height - 1);
    mg_put(env, x, y, (mg_cell)(MG_CLOSED_DOOR + color));
    mg_set_spot(env, spot, (mg_point){x, y});
}

static void generate(shmvec_env *env) {
    const int size = ((const mg_params *)env->params)->height;
    const mg_area room = {size / 2, 0, size, size};
    mg_enclose(env);
    mg_walls(env, room);
    mg_place_agent(env, (mg_search){.area = room});
    hang_door(env, RED_DOOR, room.x, MG_RED);
    hang_door(env, BLUE_DOOR, room.x + size - 1, MG_BLUE);
}

static bool is_open(const shmvec_env *env, int spot) {
    return mg_kind_of(*mg_at(env, mg_spot(env, spot))) == MG_OPEN_DOOR;
}

static void step(shmvec_env *env) {
    const bool red_was_open = is_open(env, RED_DOOR), blue_was_open = is_open(env, BLUE_DOOR);
    if (!mg_step(env)) {
        return;
    }
    if (is_open(env, BLUE_DOOR) && red_was_open) {
        mg_win(env);
    } else if (is_open(env, BLUE_DOOR) || (is_open(env, RED_DOOR) && blue_was_open)) {
        mg_lose(env, 0);
    }
}

MG_LEVEL(step, 7);
