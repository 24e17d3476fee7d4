/* ObstructedMaze with two rooms and one door. */
#include "obstructed.h"

static void generate(shmvec_env *env) {
    const mg_point first = {0, 0}, second = {1, 0};
    Maze maze;
    lay_out_maze(&maze, env);
    lock_up(&maze.house, first, MG_EAST, maze.door_colors[0]);
    hide_key(&maze.house, first, maze.door_colors[0]);
    mg_add_thing(&maze.house, second, MG_PRIZE + MG_BALL, MG_BLUE);
    mg_add_agent(&maze.house, first);
}

MG_LEVEL(mg_step_to_prize, 7, OBSTRUCTION_FIELDS);
