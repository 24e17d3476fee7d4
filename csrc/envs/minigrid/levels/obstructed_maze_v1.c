/* ObstructedMaze with nine rooms, version 1, in which the keys come after the blocking balls. */
#include "obstructed.h"

static void generate(shmvec_env *env) {
    build_nine_rooms(env, true);
}

MG_LEVEL(mg_step_to_prize, 7, MAZE_FIELDS);
