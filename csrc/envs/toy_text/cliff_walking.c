/* CliffWalking: walk from one corner of a grid to the next, along a cliff that lies between them.
 * Sutton and Barto, Reinforcement Learning: An Introduction, example 6.6. */
#include "tabular.h"

enum { ROWS = 4, COLUMNS = 12, STATES = ROWS * COLUMNS };
enum { START = STATES - COLUMNS, GOAL = STATES - 1 };
enum { UP, RIGHT, DOWN, LEFT };

typedef struct {
    bool is_slippery;
} Params;

typedef struct {
    shmvec_number prob;
} Info;

static void reset(shmvec_env *env) {
    shmvec_random(env->rng);
    *(Position *)env->state = (Position){START, NO_ACTION};
    ((Obs *)env->obs)->value = START;
    ((Info *)env->info)->prob = python_int(1);
}

static inline int neighbour(int s, int direction) {
    static const int8_t down[4] = {[UP] = -1, [DOWN] = 1}, right[] = {[RIGHT] = 1, [LEFT] = -1};
    int row = clamp(s / COLUMNS + down[direction], 0, ROWS - 1);
    int column = clamp(s % COLUMNS + right[direction], 0, COLUMNS - 1);
    return row * COLUMNS + column;
}

static inline void step(shmvec_env *env) {
    const Params *params = env->params;
    Position *state = env->state;
    int action = ((const Action *)env->action)->value;
    if (!state_exists(env, state->s, STATES)) {
        return;
    }
    double draw = shmvec_random(env->rng);

    int direction = action;
    double prob = 1;
    if (params->is_slippery) {
        prob = 1.0 / 3.0;
        direction = (action + pick_of_three(draw, prob, prob, prob) - 1) & 3;
    }
    int s = neighbour(state->s, direction);
    int fell = (s > START) & (s < GOAL);
    s -= fell * (s - START);

    *state = (Position){s, action};
    ((Obs *)env->obs)->value = s;
    ((Info *)env->info)->prob = python_float(prob);
    env->reward = -1 - 99 * fell;
    env->reward_kind = SHMVEC_PY_INT;
    env->terminated = s == GOAL;
}

static void step_block(const shmvec_block *block) {
    shmvec_each(block, step);
}

SHMVEC_KERNEL(.state_version = 1,
              .params = SHMVEC_RECORD(Params,
                                      SHMVEC_FIELD(Params, is_slippery, .flags = SHMVEC_READ_ONLY)),
              .state = SHMVEC_RECORD(Position, SHMVEC_FIELD(Position, s),
                                     SHMVEC_FIELD(Position, lastaction, .value = NO_ACTION)),
              .observation = SHMVEC_RECORD(Obs, SHMVEC_FIELD(Obs, value, .n = STATES)),
              .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, value, .n = 4)),
              .info = SHMVEC_RECORD(Info, SHMVEC_FIELD(Info, prob)), .reset = reset,
              .step_block = step_block, .step_ns = 8);
