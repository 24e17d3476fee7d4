/* ObstructedMaze: a blue ball lies behind locked doors. Balls may block the doors, and boxes may
 * hide the keys. */
#ifndef SHMVEC_MINIGRID_OBSTRUCTED_H
#define SHMVEC_MINIGRID_OBSTRUCTED_H

#include "../level.h"
#include "../rooms.h"

typedef struct {
    mg_params shared;
    bool key_in_box, blocked;
    int32_t agent_room[2], num_quarters; /* of a maze of nine rooms */
} Params;

#define OBSTRUCTION_FIELDS MG_OWN(key_in_box), MG_OWN(blocked)
#define MAZE_FIELDS                                                                                \
    OBSTRUCTION_FIELDS, MG_OWN(agent_room, .high = 2), MG_OWN(num_quarters, .high = 4)

typedef struct {
    mg_house house;
    int door_colors[MG_COLORS];
} Maze;

static inline void lay_out_maze(Maze *maze, shmvec_env *env) {
    mg_build_house(&maze->house, env, 6);
    unsigned unused = (1 << MG_COLORS) - 1;
    for (int i = 0; i < MG_COLORS; i++) {
        maze->door_colors[i] = mg_take(env, &unused);
    }
}

/* The ball replaces whatever lies before the door, be it a key. */
static inline void lock_up(mg_house *house, mg_point room, int direction, int color) {
    const mg_point before =
        mg_toward(mg_add_door(house, room, direction, color, true), direction, -1);
    if (((const Params *)house->env->params)->blocked) {
        mg_put(house->env, before.x, before.y, MG_BALL + MG_GREEN);
    }
}

static inline void hide_key(mg_house *house, mg_point room, int color) {
    const bool boxed = ((const Params *)house->env->params)->key_in_box;
    mg_add_thing(house, room, boxed ? MG_BOXED_KEY : MG_KEY, color);
}

/* Each quarter is a room beside the middle one, with locked doors to the two corners beside it. */
static inline void build_nine_rooms(shmvec_env *env, bool keys_last) {
    static const mg_point middle = {1, 1}, corners[4] = {{2, 0}, {2, 2}, {0, 2}, {0, 0}};
    const Params *params = env->params;
    Maze maze;
    lay_out_maze(&maze, env);
    for (int quarter = 0; quarter < params->num_quarters; quarter++) {
        const mg_point room = mg_toward(middle, quarter, 1);
        const int colors[2] = {maze.door_colors[(quarter + MG_COLORS - 1) % MG_COLORS],
                               maze.door_colors[quarter + 1]};
        mg_add_door(&maze.house, middle, quarter, maze.door_colors[quarter], false);
        lock_up(&maze.house, room, (quarter + 3) % 4, colors[0]);
        if (!keys_last) {
            hide_key(&maze.house, room, colors[0]);
        }
        lock_up(&maze.house, room, (quarter + 1) % 4, colors[1]);
        if (keys_last) {
            hide_key(&maze.house, room, colors[0]);
        }
        hide_key(&maze.house, room, colors[1]);
    }
    const mg_point corner = corners[mg_random(env, 0, params->num_quarters)];
    mg_add_thing(&maze.house, corner, MG_PRIZE + MG_BALL, MG_BLUE);
    mg_add_agent(&maze.house, (mg_point){params->agent_room[0], params->agent_room[1]});
}

#endif
