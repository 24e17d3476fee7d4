/* Crossing: rivers of lava or wall run through a square, with fords that lead to the goal. */
#include "../level.h"

typedef struct {
    mg_params shared;
    int32_t num_crossings;
    bool has_lava;
} Params;

enum { X, Y }; /* the coordinate that is the same all along a river */

/* Generator.shuffle of a list. It masks its draws, where Generator.integers scales them. */
static void shuffle(shmvec_rng *rng, uint8_t *items, int count) {
    for (int last = count - 1; last > 0; last--) {
        uint32_t other;
        do {
            other = shmvec_next32(rng) & UINT32_MAX >> __builtin_clz((unsigned)last);
        } while (other > (uint32_t)last);
        const uint8_t item = items[last];
        items[last] = items[other];
        items[other] = item;
    }
}

/* The first river or outer wall after a coordinate. Bit i stands for the coordinate 2 i. */
static int next_bank(uint64_t banks, int after) {
    return after + 2 + 2 * __builtin_ctzll(banks >> (after / 2 + 1));
}

static void generate(shmvec_env *env) {
    const Params *params = env->params;
    const int size = params->shared.width, each_way = size / 2 - 1;
    const int count = params->num_crossings < 2 * each_way ? params->num_crossings : 2 * each_way;
    mg_enclose(env);
    mg_start_eastward(env, 1, 1);
    mg_put(env, size - 2, size - 2, MG_GREEN_GOAL);

    uint8_t order[MG_MAX_SIDE];
    for (int i = 0; i < 2 * each_way; i++) {
        order[i] = (uint8_t)i;
    }
    shuffle(env->rng, order, 2 * each_way);
    uint64_t banks[2] = {(uint64_t)1 << size / 2, (uint64_t)1 << size / 2};
    for (int i = 0; i < count; i++) {
        const int axis = order[i] / each_way, at = 2 + 2 * (order[i] % each_way);
        banks[axis] |= (uint64_t)1 << at / 2;
        mg_fill(env, axis == X ? (mg_area){at, 1, 1, size - 2} : (mg_area){1, at, size - 2, 1},
                params->has_lava ? MG_RED_LAVA : MG_GREY_WALL);
    }

    for (int i = 0; i < count; i++) {
        order[i] = i < __builtin_popcountll(banks[X]) - 1 ? X : Y;
    }
    shuffle(env->rng, order, count);
    int crossed[2] = {0, 0};
    for (int i = 0; i < count; i++) {
        const int axis = order[i], other = 1 - axis;
        int ford[2];
        ford[axis] = crossed[axis] = next_bank(banks[axis], crossed[axis]);
        ford[other] = mg_random(env, crossed[other] + 1, next_bank(banks[other], crossed[other]));
        mg_put(env, ford[X], ford[Y], MG_EMPTY);
    }
}

MG_LEVEL(mg_step_to_goal, 7, MG_OWN(num_crossings), MG_OWN(has_lava));
