/* LockedRoom: six rooms line a corridor. The goal is in the locked one, and its key in another. */
#include "../level.h"

typedef struct {
    mg_params shared;
} Params;

enum { ROOMS = 6 };

/* Even numbers are on the left, and odd ones on the right. */
static mg_area room(const mg_params *params, int number) {
    const int middle = params->width / 2, pitch = params->height / 3;
    return (mg_area){number % 2 * (middle + 2), number / 2 * pitch, middle - 1, pitch + 1};
}

static void put_inside(shmvec_env *env, mg_area area, mg_cell cell) {
    const int x = area.x + mg_random(env, 1, area.width - 1);
    mg_put(env, x, area.y + mg_random(env, 1, area.height - 1), cell);
}

static void generate(shmvec_env *env) {
    const mg_params *params = env->params;
    const int left = params->width / 2 - 2, right = left + 4;
    mg_enclose(env);
    mg_fill(env, (mg_area){left, 0, 1, params->height}, MG_GREY_WALL);
    mg_fill(env, (mg_area){right, 0, 1, params->height}, MG_GREY_WALL);
    for (int number = 0; number < ROOMS; number += 2) {
        const int y = room(params, number).y;
        mg_fill(env, (mg_area){0, y, left, 1}, MG_GREY_WALL);
        mg_fill(env, (mg_area){right, y, params->width - right, 1}, MG_GREY_WALL);
    }
    const int locked = mg_random(env, 0, ROOMS);
    put_inside(env, room(params, locked), MG_GREEN_GOAL);

    int colors[ROOMS];
    unsigned unused = (1 << MG_COLORS) - 1;
    for (int number = 0; number < ROOMS; number++) {
        colors[number] = mg_take(env, &unused);
        const int door = (number == locked ? MG_LOCKED_DOOR : MG_CLOSED_DOOR) + colors[number];
        mg_put(env, number % 2 ? right : left, room(params, number).y + 3, (mg_cell)door);
    }
    int with_key;
    do {
        with_key = mg_random(env, 0, ROOMS);
    } while (with_key == locked);
    put_inside(env, room(params, with_key), (mg_cell)(MG_KEY + colors[locked]));
    mg_place_agent(env, (mg_search){.area = {left, 0, right - left, params->height}});
    mg_state_of(env)->mission =
        (uint16_t)((colors[locked] * MG_COLORS + colors[with_key]) * MG_COLORS + colors[locked]);
}

MG_LEVEL(mg_step_to_goal, 7);
