/* ObstructedMaze with nine rooms, version 0, in which a blocking ball may take a key's place. */
#include "obstructed.h"

static void generate(shmvec_env *env) {
    build_nine_rooms(env, false);
}

MG_LEVEL(mg_step_to_prize, 7, MAZE_FIELDS);
