/* Levels of square rooms in rows and columns, whose neighbours share a wall. */
#ifndef SHMVEC_MINIGRID_ROOMS_H
#define SHMVEC_MINIGRID_ROOMS_H

#include "building.h"

enum { MG_MAX_ROOM_ROWS = MG_MAX_SIDE / 2, MG_MAX_ROOM_COLUMNS = 3, MG_ANY_COLOR = -1 };

typedef struct mg_room {
    mg_point doorways[4]; /* by direction: where a door would be */
    uint8_t neighbours;   /* a bit for each direction */
    uint8_t passages;     /* those of the neighbours that a door or a missing wall leads to */
    bool locked;
} mg_room;

/* Needed only while the level is built. A room is named by its column and row. */
typedef struct mg_house {
    shmvec_env *env;
    int32_t room_size, columns, rows;
    mg_room rooms[MG_MAX_ROOM_ROWS][MG_MAX_ROOM_COLUMNS];
} mg_house;

/* Fills the grid with rooms. Until it is placed, the agent waits in the middle one. */
void mg_build_house(mg_house *house, shmvec_env *env, int room_size);

/* Gives the door's place. */
mg_point mg_add_door(mg_house *house, mg_point room, int direction, int color, bool locked);
void mg_remove_north_wall(mg_house *house, mg_point room);
/* Adds doors until every room can be reached. */
void mg_connect_rooms(mg_house *house);

/* Gives the thing's colour. */
int mg_add_thing(mg_house *house, mg_point room, int kind, int color);
/* It does not start out facing a door or a thing. */
void mg_add_agent(mg_house *house, mg_point room);

#endif
