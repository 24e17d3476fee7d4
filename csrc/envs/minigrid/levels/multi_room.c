/* MultiRoom: a chain of rooms, with the agent in the first and the goal in the last. */
#include "../level.h"

typedef struct {
    mg_params shared;
    int32_t minNumRooms, maxNumRooms, maxRoomSize;
} Params;

enum { MOST_ROOMS = 256, LEAST_SIDE = 4, TRIES_FOR_AN_EXIT = 8 };
enum { MOST_CHAINS = 200000 }; /* MiniGrid has no limit */

typedef struct {
    int count;
    mg_area rooms[MOST_ROOMS];
    mg_point entrances[MOST_ROOMS];
} Chain;

static bool apart(mg_area room, mg_area earlier) {
    return room.x + room.width < earlier.x || earlier.x + earlier.width <= room.x ||
           room.y + room.height < earlier.y || earlier.y + earlier.height <= room.y;
}

/* Draws a room that is entered through its wall on that side, and keeps it if it fits. */
static bool add_room(shmvec_env *env, Chain *chain, mg_point entrance, int side) {
    const Params *params = env->params;
    mg_area room = {entrance.x, entrance.y, 0, 0};
    room.width = mg_random(env, LEAST_SIDE, params->maxRoomSize + 1);
    room.height = mg_random(env, LEAST_SIDE, params->maxRoomSize + 1);
    if (chain->count > 0 && (side == MG_EAST || side == MG_WEST)) {
        room.x -= side == MG_EAST ? room.width - 1 : 0;
        room.y += mg_random(env, 2 - room.height, 0);
    } else if (chain->count > 0) {
        room.x += mg_random(env, 2 - room.width, 0);
        room.y -= side == MG_SOUTH ? room.height - 1 : 0;
    }
    bool fits = room.x >= 0 && room.y >= 0 && room.x + room.width <= params->shared.width &&
                room.y + room.height < params->shared.height;
    for (int i = 0; fits && i < chain->count - 1; i++) {
        fits = apart(room, chain->rooms[i]);
    }
    if (fits) {
        chain->rooms[chain->count] = room;
        chain->entrances[chain->count++] = entrance;
    }
    return fits;
}

static mg_point draw_exit(shmvec_env *env, mg_area room, int side) {
    if (side == MG_EAST || side == MG_WEST) {
        return (mg_point){room.x + (side == MG_EAST ? room.width - 1 : 0),
                          room.y + mg_random(env, 1, room.height - 1)};
    }
    return (mg_point){room.x + mg_random(env, 1, room.width - 1),
                      room.y + (side == MG_SOUTH ? room.height - 1 : 0)};
}

/* Starts afresh, and says whether the chain reached its length before it got stuck. */
static bool grow(shmvec_env *env, Chain *chain, int length) {
    const int width = ((const mg_params *)env->params)->width;
    mg_point corner;
    corner.x = mg_random(env, 0, width - 2);
    corner.y = mg_random(env, 0, width - 2); /* not the height, in MiniGrid either */
    chain->count = 0;
    if (!add_room(env, chain, corner, MG_WEST)) {
        return false;
    }
    for (int entered = MG_WEST, tries = 0; chain->count < length && tries < TRIES_FOR_AN_EXIT;) {
        unsigned others = 15 ^ 1u << entered;
        const int side = mg_take(env, &others);
        tries++;
        if (add_room(env, chain, draw_exit(env, chain->rooms[chain->count - 1], side), side ^ 2)) {
            entered = side ^ 2;
            tries = 0;
        }
    }
    return chain->count == length;
}

static void generate(shmvec_env *env) {
    const Params *params = env->params;
    const int length = mg_random(env, params->minNumRooms, params->maxNumRooms + 1);
    Chain chain;
    for (int chains = 1; !grow(env, &chain, length); chains++) {
        if (chains == MOST_CHAINS) {
            mg_give_up(env, "its rooms do not fit into the grid");
            return;
        }
    }
    unsigned previous = 0;
    for (int i = 0; i < length; i++) {
        mg_walls(env, chain.rooms[i]);
        if (i > 0) {
            unsigned colors = ((1 << MG_COLORS) - 1) ^ previous;
            const int color = mg_take(env, &colors);
            const mg_point door = chain.entrances[i];
            mg_put(env, door.x, door.y, (mg_cell)(MG_CLOSED_DOOR + color));
            previous = 1u << color;
        }
    }
    mg_place_agent(env, (mg_search){.area = chain.rooms[0]});
    mg_place(env, MG_GREEN_GOAL, (mg_search){.area = chain.rooms[length - 1]});
}

MG_LEVEL(mg_step_to_goal, 7, MG_OWN(minNumRooms), MG_OWN(maxNumRooms, .high = MOST_ROOMS),
         MG_OWN(maxRoomSize));
