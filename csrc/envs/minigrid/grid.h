/* What all of MiniGrid's levels share: a grid with one byte in each cell, and an agent on it. */
#ifndef SHMVEC_MINIGRID_GRID_H
#define SHMVEC_MINIGRID_GRID_H

#include <shmvec/kernel.h>

enum { MG_MAX_SIDE = 127, MG_MAX_VIEW = 31, MG_MAX_TILE = 64, MG_MAX_SPOTS = 32 };

enum mg_action { MG_LEFT, MG_RIGHT, MG_FORWARD, MG_PICKUP, MG_DROP, MG_TOGGLE, MG_DONE };
enum mg_direction { MG_EAST, MG_SOUTH, MG_WEST, MG_NORTH };

/* In the order of their names, which is the one that levels draw from. */
enum mg_color { MG_BLUE, MG_GREEN, MG_GREY, MG_PURPLE, MG_RED, MG_YELLOW, MG_COLORS };

/* A cell is a kind plus a colour, and perhaps the mark of the thing that the agent is to get. */
typedef uint8_t mg_cell;
enum mg_kind {
    MG_UNSEEN = 0, /* only in a view */
    /* The agent can stand on these, */
    MG_EMPTY = 1 << 3,
    MG_GOAL = 2 << 3,
    MG_LAVA = 3 << 3,
    MG_OPEN_DOOR = 4 << 3,
    /* pick up these, */
    MG_KEY = 5 << 3,
    MG_BALL = 6 << 3,
    MG_BOX = 7 << 3,
    MG_BOXED_KEY = 8 << 3, /* the colour is the key's, and the box is grey */
    /* and see nothing behind these. */
    MG_CLOSED_DOOR = 9 << 3,
    MG_LOCKED_DOOR = 10 << 3,
    MG_WALL = 11 << 3,
    MG_OUTSIDE = 12 << 3, /* the margin around the grid, which looks like a wall */
};
enum { MG_PRIZE = 128 };

static inline int mg_kind_of(mg_cell cell) {
    return cell & 15 << 3;
}

static inline int mg_color_of(mg_cell cell) {
    return cell & 7;
}

typedef struct mg_point {
    int32_t x, y;
} mg_point;

static inline bool mg_same(mg_point a, mg_point b) {
    return a.x == b.x && a.y == b.y;
}

/* So many cells along a direction, or against it. */
static inline mg_point mg_toward(mg_point from, int direction, int cells) {
    static const int8_t dx[4] = {1, 0, -1, 0}, dy[4] = {0, 1, 0, -1};
    return (mg_point){from.x + dx[direction] * cells, from.y + dy[direction] * cells};
}

/* MiniGrid's observation wrappers choose what the image shows, and what comes with it. */
enum mg_image { MG_VIEW, MG_ONE_HOT_VIEW, MG_MAP, MG_VIEW_PIXELS, MG_MAP_PIXELS };
enum mg_packing { MG_DICT, MG_IMAGE_ALONE, MG_FLAT };

/* Each level's own parameters begin with these. */
typedef struct mg_params {
    int64_t max_steps;
    int32_t width, height, agent_view_size;
    bool see_through_walls;
    bool highlight, agent_pov; /* of frames */
    bool draws_direction;      /* which makes it a NumPy integer in Python */
    int32_t tile_size;
    int32_t image, packing; /* enum mg_image and enum mg_packing */
    int32_t image_tile_size, mission_letters;
} mg_params;

/* What `agent_pos` is in Python, where the type can change the numbers of a wrapper. */
enum mg_form { MG_NUMPY_TUPLE, MG_INT_TUPLE, MG_ARRAY };

typedef struct mg_state {
    uint64_t origin[5]; /* the generator that made this level, from which Python can make it too */
    int8_t spots[2 * MG_MAX_SPOTS]; /* x and y of the places that the level's rules look at */
    int64_t step_count;
    mg_point agent;
    int16_t pos_form;  /* enum mg_form */
    int16_t agent_dir; /* -1 while there is no level to play */
    uint16_t mission;  /* its place among the level's missions */
    mg_cell carrying;  /* MG_EMPTY for nothing */
    mg_cell wanted;    /* for the level's rules */
    /* Row by row, within a margin as wide as the agent can see. Two rows share the margin that lies
     * between them. */
    mg_cell cells[];
} mg_state;

_Static_assert(sizeof(mg_state) == offsetof(mg_state, cells), "the cells are added at its end");
_Static_assert(sizeof(shmvec_rng) == sizeof(uint64_t[5]), "a generator is copied to `origin`");

static inline int mg_stride(const mg_params *params) {
    return params->width + params->agent_view_size - 1;
}

static inline int mg_index(const mg_params *params, mg_point at) {
    const int margin = params->agent_view_size - 1;
    return (at.y + margin) * mg_stride(params) + at.x + margin;
}

static inline int mg_cell_count(const mg_params *params) {
    return mg_index(params, (mg_point){0, params->height + params->agent_view_size - 1});
}

static inline bool mg_inside(const mg_params *params, mg_point at) {
    return (uint32_t)at.x < (uint32_t)params->width && (uint32_t)at.y < (uint32_t)params->height;
}

static inline mg_state *mg_state_of(const shmvec_env *env) {
    return env->state;
}

/* The point must lie in the grid or its margin. */
static inline mg_cell *mg_at(const shmvec_env *env, mg_point at) {
    return &mg_state_of(env)->cells[mg_index(env->params, at)];
}

static inline mg_point mg_front(const shmvec_env *env) {
    return mg_toward(mg_state_of(env)->agent, mg_state_of(env)->agent_dir, 1);
}

static inline mg_point mg_spot(const shmvec_env *env, int number) {
    const int8_t *spots = mg_state_of(env)->spots;
    return (mg_point){spots[2 * number], spots[2 * number + 1]};
}

static inline void mg_set_spot(const shmvec_env *env, int number, mg_point at) {
    mg_state_of(env)->spots[2 * number] = (int8_t)at.x;
    mg_state_of(env)->spots[2 * number + 1] = (int8_t)at.y;
}

#endif
