/* What levels are built with. Each function draws from the generator as MiniGrid's does.
 *
 * Where MiniGrid would raise or never return, these fail the env and give a harmless result. So a
 * level needs no checks of its own, except in a loop that might not end. */
#ifndef SHMVEC_MINIGRID_BUILDING_H
#define SHMVEC_MINIGRID_BUILDING_H

#include "grid.h"

#define MG_GREY_WALL (MG_WALL + MG_GREY)
#define MG_GREEN_GOAL (MG_GOAL + MG_GREEN)
#define MG_RED_LAVA (MG_LAVA + MG_RED)

typedef struct mg_area {
    int32_t x, y, width, height;
} mg_area;

/* Says whether a free cell is to be passed over. */
typedef bool mg_rejection(const shmvec_env *env, mg_point at);

/* How a place is looked for. With no members set, it is any free cell. */
typedef struct mg_search {
    mg_area area; /* the whole grid, if it has no width */
    mg_rejection *rejects;
    int32_t most_tries; /* 0 for as many as it takes */
} mg_search;

/* A start that the constructor may have fixed. Its x is negative if it is to be drawn. */
typedef struct mg_start {
    int32_t pos[2], dir;
} mg_start;

/* True also once another env of the same call has failed, since the call is lost either way. */
static inline bool mg_failed(const shmvec_env *env) {
    return env->error->text[0] != '\0';
}

void mg_give_up(shmvec_env *env, const char *reason);

/* From `low` up to, but not including, `high`. */
int mg_random(shmvec_env *env, int low, int high);
/* Draws one of the set's bits, takes it out of the set, and gives its number. */
int mg_take(shmvec_env *env, unsigned *set);
/* A key, a ball or a box, or one of the first `kinds` of those, in any colour. */
mg_cell mg_random_thing(shmvec_env *env, int kinds);
/* The number of a thing's kind and colour, where missions list colours and then kinds. */
int mg_thing_number(mg_cell thing, int kinds);

void mg_put(shmvec_env *env, int x, int y, mg_cell cell);
void mg_fill(shmvec_env *env, mg_area area, mg_cell cell);
void mg_walls(shmvec_env *env, mg_area area);
/* Walls along the grid's edges. */
void mg_enclose(shmvec_env *env);

/* False if it runs out of tries, or if no cell would do. */
bool mg_find(shmvec_env *env, mg_search search, mg_point *found);
mg_point mg_place(shmvec_env *env, mg_cell cell, mg_search search);
void mg_place_agent(shmvec_env *env, mg_search search);
void mg_start_at(shmvec_env *env, mg_start start);
void mg_start_eastward(shmvec_env *env, int x, int y);

/* Places things that all differ, and notes where as the first spots. */
void mg_place_distinct(shmvec_env *env, int count, mg_rejection *rejects);

#endif
