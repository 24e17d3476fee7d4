#include "rooms.h"

#include <stdlib.h>

/* The first two are MiniGrid's. It has no limit for the third. */
enum { TRIES_FOR_A_CELL = 1001, TRIES_TO_CONNECT = 5001, TRIES_FOR_A_POSE = 100000 };

static mg_room *room_at(mg_house *house, mg_point room) {
    return &house->rooms[room.y][room.x];
}

static mg_area area_of(const mg_house *house, mg_point room) {
    const int size = house->room_size;
    return (mg_area){room.x * (size - 1), room.y * (size - 1), size, size};
}

static void make_neighbours(mg_house *house, mg_point room, int direction, mg_point doorway) {
    for (int side = 0; side < 2; side++) {
        mg_room *own = room_at(house, mg_toward(room, direction, side));
        own->neighbours |= 1 << (direction + 2 * side);
        own->doorways[direction + 2 * side] = doorway;
    }
}

void mg_build_house(mg_house *house, shmvec_env *env, int room_size) {
    const mg_params *params = env->params;
    const int pitch = room_size - 1;
    house->env = env;
    house->room_size = room_size;
    house->columns = (params->width - 1) / pitch;
    house->rows = (params->height - 1) / pitch;
    for (int row = 0; row < house->rows; row++) {
        for (int column = 0; column < house->columns; column++) {
            house->rooms[row][column] = (mg_room){0};
        }
    }
    for (mg_point room = {0, 0}; room.y < house->rows; room.y++) {
        for (room.x = 0; room.x < house->columns; room.x++) {
            const mg_area area = area_of(house, room);
            mg_walls(env, area);
            if (room.x + 1 < house->columns) {
                const int y = area.y + mg_random(env, 1, pitch);
                make_neighbours(house, room, MG_EAST, (mg_point){area.x + pitch, y});
            }
            if (room.y + 1 < house->rows) {
                const int x = area.x + mg_random(env, 1, pitch);
                make_neighbours(house, room, MG_SOUTH, (mg_point){x, area.y + pitch});
            }
        }
    }
    mg_state_of(env)->agent = (mg_point){house->columns / 2 * pitch + room_size / 2,
                                         house->rows / 2 * pitch + room_size / 2};
}

static void join(mg_house *house, mg_point room, int direction) {
    room_at(house, room)->passages |= 1 << direction;
    room_at(house, mg_toward(room, direction, 1))->passages |= 1 << (direction ^ 2);
}

static int settled(mg_house *house, int color) {
    return color == MG_ANY_COLOR ? mg_random(house->env, 0, MG_COLORS) : color;
}

mg_point mg_add_door(mg_house *house, mg_point room, int direction, int color, bool locked) {
    const mg_point at = room_at(house, room)->doorways[direction];
    const int kind = locked ? MG_LOCKED_DOOR : MG_CLOSED_DOOR;
    mg_put(house->env, at.x, at.y, (mg_cell)(kind + settled(house, color)));
    room_at(house, room)->locked = locked;
    join(house, room, direction);
    return at;
}

void mg_remove_north_wall(mg_house *house, mg_point room) {
    const mg_area area = area_of(house, room);
    mg_fill(house->env, (mg_area){area.x + 1, area.y, area.width - 2, 1}, MG_EMPTY);
    join(house, room, MG_NORTH);
}

static int count_reached(mg_house *house, mg_point room, bool seen[][MG_MAX_ROOM_COLUMNS]) {
    if (seen[room.y][room.x]) {
        return 0;
    }
    seen[room.y][room.x] = true;
    int count = 1;
    for (unsigned ways = room_at(house, room)->passages; ways; ways &= ways - 1) {
        count += count_reached(house, mg_toward(room, __builtin_ctz(ways), 1), seen);
    }
    return count;
}

static bool is_connected(mg_house *house) {
    bool seen[MG_MAX_ROOM_ROWS][MG_MAX_ROOM_COLUMNS] = {0};
    return count_reached(house, (mg_point){0, 0}, seen) == house->rows * house->columns;
}

void mg_connect_rooms(mg_house *house) {
    shmvec_env *env = house->env;
    bool connected = is_connected(house);
    for (int tries = 1; !connected; tries++) {
        if (tries == TRIES_TO_CONNECT || mg_failed(env)) {
            mg_give_up(env, "its rooms could not be connected");
            return;
        }
        mg_point room;
        room.x = mg_random(env, 0, house->columns);
        room.y = mg_random(env, 0, house->rows);
        const int direction = mg_random(env, 0, 4);
        const mg_room *own = room_at(house, room);
        if ((own->neighbours & ~own->passages) >> direction & 1 && !own->locked &&
            !room_at(house, mg_toward(room, direction, 1))->locked) {
            mg_add_door(house, room, direction, MG_ANY_COLOR, false);
            connected = is_connected(house);
        }
    }
}

static bool is_beside_agent(const shmvec_env *env, mg_point at) {
    const mg_point agent = mg_state_of(env)->agent;
    return abs(agent.x - at.x) + abs(agent.y - at.y) < 2;
}

int mg_add_thing(mg_house *house, mg_point room, int kind, int color) {
    color = settled(house, color);
    mg_place(house->env, (mg_cell)(kind + color),
             (mg_search){area_of(house, room), is_beside_agent, TRIES_FOR_A_CELL});
    return color;
}

void mg_add_agent(mg_house *house, mg_point room) {
    shmvec_env *env = house->env;
    for (int tries = 0; tries < TRIES_FOR_A_POSE && !mg_failed(env); tries++) {
        mg_place_agent(env, (mg_search){area_of(house, room), NULL, TRIES_FOR_A_CELL});
        const int ahead = mg_kind_of(*mg_at(env, mg_front(env)));
        if (ahead == MG_EMPTY || ahead == MG_WALL) {
            return;
        }
    }
    mg_give_up(env, "the agent would face an object wherever it stood");
}
