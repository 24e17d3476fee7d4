/* FrozenLake: cross a grid of ice to the goal without falling into a hole. */
#include "tabular.h"

#include <string.h>

enum { MAX_TILES = 4096 };
enum { LEFT, DOWN, RIGHT, UP };

typedef struct {
    int32_t nrow, ncol;
    int32_t first_start, start_count;
    shmvec_number success_rate;
    shmvec_number goal_reward, hole_reward, ice_reward;
    bool is_slippery;
    char tiles[MAX_TILES + 1]; /* row by row: S is a start, G a goal, H a hole, the rest ice */
} Params;

typedef struct {
    shmvec_number prob;
} Info;

static void configure(shmvec_setup *setup) {
    Params *lake = setup->params;
    const char *start = strchr(lake->tiles, 'S');
    if (start == NULL || (int64_t)lake->nrow * lake->ncol != (int64_t)strlen(lake->tiles)) {
        shmvec_refuse(setup, "the map must have %d x %d tiles and a start", lake->nrow, lake->ncol);
        return;
    }
    lake->first_start = (int32_t)(start - lake->tiles);
    for (lake->start_count = 0; start != NULL; start = strchr(start + 1, 'S')) {
        lake->start_count++;
    }
    setup->observation[0].n = lake->nrow * lake->ncol;
}

static int draw_start(const Params *lake, shmvec_rng *rng) {
    double draw = shmvec_random(rng);
    if (lake->start_count == 1) {
        return lake->first_start;
    }
    int starts_to_pass = pick_evenly(draw, lake->start_count);
    for (int s = lake->first_start; starts_to_pass >= 0 && s < MAX_TILES; s++) {
        if (lake->tiles[s] == 'S' && starts_to_pass-- == 0) {
            return s;
        }
    }
    return 0;
}

static inline void reset(shmvec_env *env) {
    Position *state = env->state;
    *state = (Position){draw_start(env->params, env->rng), NO_ACTION};
    ((Obs *)env->obs)->value = state->s;
    ((Info *)env->info)->prob = python_int(1);
}

static inline int neighbour(const Params *lake, int s, int direction) {
    static const int8_t down[] = {[DOWN] = 1, [UP] = -1}, right[4] = {[LEFT] = -1, [RIGHT] = 1};
    int row = clamp(s / lake->ncol + down[direction], 0, lake->nrow - 1);
    int column = clamp(s % lake->ncol + right[direction], 0, lake->ncol - 1);
    return row * lake->ncol + column;
}

static inline void step(shmvec_env *env) {
    const Params *lake = env->params;
    Position *state = env->state;
    int action = ((const Action *)env->action)->value, s = state->s;
    if (!state_exists(env, s, lake->nrow * lake->ncol)) {
        return;
    }
    double draw = shmvec_random(env->rng);

    shmvec_number prob = python_float(1), reward = python_int(0);
    env->terminated = true;
    if (lake->tiles[s] != 'G' && lake->tiles[s] != 'H') {
        int direction = action;
        if (lake->is_slippery) {
            double success = lake->success_rate.value, slip = (1.0 - success) / 2.0;
            const shmvec_number probs[] = {python_float(slip), lake->success_rate};
            int outcome = pick_of_three(draw, slip, success, slip);
            direction = (action + outcome - 1) & 3;
            prob = probs[outcome & 1];
        }
        s = neighbour(lake, s, direction);

        const shmvec_number *rewards[] = {&lake->ice_reward, &lake->hole_reward,
                                          &lake->goal_reward};
        int ending = (lake->tiles[s] == 'H') + 2 * (lake->tiles[s] == 'G');
        reward = *rewards[ending];
        env->terminated = ending != 0;
    }

    *state = (Position){s, action};
    ((Obs *)env->obs)->value = s;
    ((Info *)env->info)->prob = prob;
    env->reward = reward.value;
    env->reward_kind = (uint8_t)reward.kind;
}

static void reset_block(const shmvec_block *block) {
    shmvec_each(block, reset);
}

static void step_block(const shmvec_block *block) {
    shmvec_each(block, step);
}

#define HIDDEN(member, ...) SHMVEC_FIELD(Params, member, .flags = SHMVEC_HIDDEN, __VA_ARGS__)

SHMVEC_KERNEL(.state_version = 1,
              .params = SHMVEC_RECORD(
                  Params, HIDDEN(nrow, .value = 4), HIDDEN(ncol, .value = 4),
                  HIDDEN(tiles, .text = "SFFFFHFHFFFHHFFG"), HIDDEN(is_slippery, .value = true),
                  HIDDEN(success_rate, .value = 1.0 / 3.0), HIDDEN(goal_reward, .value = 1),
                  HIDDEN(hole_reward, .value = 0), HIDDEN(ice_reward, .value = 0)),
              .state = SHMVEC_RECORD(Position, SHMVEC_FIELD(Position, s),
                                     SHMVEC_FIELD(Position, lastaction, .value = NO_ACTION)),
              .observation = SHMVEC_RECORD(Obs, SHMVEC_FIELD(Obs, value, .n = 16)),
              .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, value, .n = 4)),
              .info = SHMVEC_RECORD(Info, SHMVEC_FIELD(Info, prob)), .configure = configure,
              .reset_block = reset_block, .step_block = step_block, .step_ns = 10);
