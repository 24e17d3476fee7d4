#include "view.h"

#include <string.h>

enum { USUAL_SIZE = 7 };

/* A row is a set of bits, one for each column. Light spreads sideways from the `lit` cells through
 * the `clear` ones, by jumps that double. Gives the clear cells that it reaches. */
static inline uint32_t spread(uint32_t lit, uint32_t clear, int size) {
    uint32_t left = lit & clear, right = left, clear_left = clear, clear_right = clear;
    for (int jump = 1; jump < size; jump *= 2) {
        left |= left >> jump & clear_left;
        right |= right << jump & clear_right;
        clear_left &= clear_left >> jump;
        clear_right &= clear_right << jump;
    }
    return left | right;
}

__attribute__((always_inline)) static inline void
look(const mg_params *params, const mg_state *state, mg_cell *restrict view, int size) {
    const int stride = mg_stride(params), steps[5] = {1, stride, -1, -stride, 1};
    const int ahead = steps[state->agent_dir], right = steps[state->agent_dir + 1];
    const int least_opaque = params->see_through_walls ? MG_PRIZE : MG_CLOSED_DOOR;
    const mg_cell *cells = state->cells + mg_index(params, state->agent) - size / 2 * right;
    memset(view, MG_UNSEEN, (size_t)(size * size));

    uint32_t lit = 1u << size / 2;
    for (int row = size - 1; row >= 0 && lit; row--) {
        const mg_cell *line = cells + (size - 1 - row) * ahead;
        uint32_t clear = 0;
        for (int column = 0; column < size; column++) {
            clear |= (uint32_t)((line[column * right] & ~MG_PRIZE) < least_opaque) << column;
        }
        /* A clear cell that is lit shows those beside it, and lights the three beyond. */
        const uint32_t through = spread(lit, clear, size);
        const uint32_t beyond = through | through << 1 | through >> 1, seen = lit | beyond;
        for (int column = 0; column < size; column++) {
            view[column * size + row] = line[column * right] & -(seen >> column & 1);
        }
        lit = beyond;
    }
    view[size / 2 * size + size - 1] = state->carrying;
}

void mg_look(const mg_params *params, const mg_state *state, mg_cell *view) {
    if (params->agent_view_size == USUAL_SIZE) { /* so that the compiler unrolls the rows */
        look(params, state, view, USUAL_SIZE);
    } else {
        look(params, state, view, params->agent_view_size);
    }
}
