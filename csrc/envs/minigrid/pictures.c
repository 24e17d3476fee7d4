#include "pictures.h"

#include "view.h"

#include <string.h>

enum { WRAPPERS_TILE_SIZE = 8 };

static inline void copy_rows(uint8_t *to, size_t stride, const uint8_t *tile, size_t size) {
    for (size_t row = 0; row < size; row++) {
        memcpy(to + row * stride, tile + row * size * 3, size * 3);
    }
}

/* Into a picture that is `columns` tiles wide. */
static void lay(uint8_t *pixels, int columns, mg_point at, const uint8_t *tile, size_t size) {
    const size_t stride = (size_t)columns * size * 3;
    uint8_t *corner = pixels + (size_t)at.y * size * stride + (size_t)at.x * size * 3;
    if (size == WRAPPERS_TILE_SIZE) { /* a copy of a constant size needs no call */
        copy_rows(corner, stride, tile, WRAPPERS_TILE_SIZE);
    } else {
        copy_rows(corner, stride, tile, size);
    }
}

void mg_picture_map(const shmvec_env *env, mg_tiles *tiles, uint8_t *pixels) {
    const mg_params *params = env->params;
    const mg_state *state = env->state;
    const int size = params->agent_view_size;
    const mg_point ahead = mg_toward((mg_point){0, 0}, state->agent_dir, 1);
    mg_cell view[MG_MAX_VIEW * MG_MAX_VIEW];
    mg_look(params, state, view);
    for (mg_point at = {0, 0}; at.y < params->height; at.y++) {
        for (at.x = 0; at.x < params->width; at.x++) {
            const int x = at.x - state->agent.x, y = at.y - state->agent.y;
            const int column = size / 2 + y * ahead.x - x * ahead.y;
            const int row = size - 1 - x * ahead.x - y * ahead.y;
            const bool seen = column >= 0 && column < size && row >= 0 && row < size &&
                              view[column * size + row] != MG_UNSEEN;
            const int agent = mg_same(at, state->agent) ? state->agent_dir : MG_NO_AGENT;
            const uint8_t *tile = mg_tile(tiles, *mg_at(env, at), agent, seen && params->highlight);
            lay(pixels, params->width, at, tile, (size_t)tiles->size);
        }
    }
}

void mg_picture_view(const shmvec_env *env, mg_tiles *tiles, uint8_t *pixels) {
    const mg_params *params = env->params;
    const int size = params->agent_view_size;
    mg_cell view[MG_MAX_VIEW * MG_MAX_VIEW];
    mg_look(params, env->state, view);
    for (mg_point at = {0, 0}; at.y < size; at.y++) {
        for (at.x = 0; at.x < size; at.x++) {
            const mg_cell cell = view[at.x * size + at.y];
            const int agent = mg_same(at, (mg_point){size / 2, size - 1}) ? MG_NORTH : MG_NO_AGENT;
            const uint8_t *tile = mg_tile(tiles, cell, agent, cell != MG_UNSEEN);
            lay(pixels, size, at, tile, (size_t)tiles->size);
        }
    }
}
