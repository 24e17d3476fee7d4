/* GoToDoor: a room has a door in each wall. Say `done` beside the one that the mission names. */
#include "../level.h"

typedef struct {
    mg_params shared;
} Params;

static void generate(shmvec_env *env) {
    const mg_params *params = env->params;
    mg_area room = {0};
    room.width = mg_random(env, 5, params->width + 1);
    room.height = mg_random(env, 5, params->height + 1);
    mg_walls(env, room);
    mg_point doors[4];
    doors[0] = (mg_point){mg_random(env, 2, room.width - 2), 0};
    doors[1] = (mg_point){mg_random(env, 2, room.width - 2), room.height - 1};
    doors[2] = (mg_point){0, mg_random(env, 2, room.height - 2)};
    doors[3] = (mg_point){room.width - 1, mg_random(env, 2, room.height - 2)};
    unsigned used = 0;
    for (int door = 0; door < 4;) {
        const int color = mg_random(env, 0, MG_COLORS);
        if (!(used >> color & 1)) {
            used |= 1u << color;
            mg_put(env, doors[door].x, doors[door].y, (mg_cell)(MG_CLOSED_DOOR + color));
            door++;
        }
    }
    mg_place_agent(env, (mg_search){.area = room});
    const mg_point target = doors[mg_random(env, 0, 4)];
    mg_set_spot(env, 0, target);
    mg_state_of(env)->mission = (uint16_t)mg_color_of(*mg_at(env, target));
}

MG_LEVEL(mg_step_to_spot, 7);
