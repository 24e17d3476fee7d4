/* FrozenLake: cross a grid of ice to the goal without falling into a hole. */
#include "tabular.h"

#include <string.h>

enum { MAX_TILES = 4096 };
enum { LEFT, DOWN, RIGHT, UP };
enum { ICE, HOLE, GOAL, GROUND_SHIFT = 4 };
enum { AHEAD = 1 }; /* the outcome between a slip to one side and a slip to the other */

typedef struct {
    int32_t nrow, ncol;
    shmvec_number success_rate;
    shmvec_number goal_reward, hole_reward, ice_reward;
    bool is_slippery;
    char tiles[MAX_TILES + 1]; /* row by row: S is a start, G a goal, H a hole, the rest ice */

    /* Derived by `configure`. */
    int32_t first_start, start_count;
    int32_t strides[4];       /* by direction */
    shmvec_number probs[3];   /* by outcome */
    shmvec_number rewards[3]; /* by ground */
    uint8_t cells[MAX_TILES]; /* a bit for each direction that is open, then the ground */
} Params;

typedef struct {
    shmvec_number prob;
} Info;

static void tabulate(Params *lake) {
    const int rows = lake->nrow, columns = lake->ncol;
    for (int s = 0; s < rows * columns; s++) {
        int row = s / columns, column = s % columns;
        int ground = lake->tiles[s] == 'H' ? HOLE : lake->tiles[s] == 'G' ? GOAL : ICE;
        lake->cells[s] =
            (uint8_t)((column > 0) << LEFT | (row < rows - 1) << DOWN |
                      (column < columns - 1) << RIGHT | (row > 0) << UP | ground << GROUND_SHIFT);
    }
    lake->strides[LEFT] = -1, lake->strides[RIGHT] = 1;
    lake->strides[UP] = -columns, lake->strides[DOWN] = columns;
    lake->probs[0] = lake->probs[2] = python_float((1.0 - lake->success_rate.value) / 2.0);
    lake->probs[AHEAD] = lake->is_slippery ? lake->success_rate : python_float(1);
    lake->rewards[ICE] = lake->ice_reward;
    lake->rewards[HOLE] = lake->hole_reward;
    lake->rewards[GOAL] = lake->goal_reward;
}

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
    tabulate(lake);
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

static void reset(shmvec_env *env) {
    Position *state = env->state;
    *state = (Position){draw_start(env->params, env->rng), NO_ACTION};
    ((Obs *)env->obs)->value = state->s;
    ((Info *)env->info)->prob = python_int(1);
}

/* Lists the envs that are to step. A branch on `skip` would be mispredicted at each episode's end.
 */
static inline int32_t list_active(const shmvec_block *block, uint8_t *active) {
    int32_t count = 0;
    for (int32_t i = 0; i < block->count; i++) {
        active[count] = (uint8_t)i;
        count += !block->skip[i];
    }
    return count;
}

static inline uint8_t draw_slip(shmvec_env *env) {
    const Params *lake = env->params;
    double draw = shmvec_random(env->rng);
    double success = lake->probs[AHEAD].value, slip = lake->probs[0].value;
    return lake->is_slippery ? (uint8_t)pick_of_three(draw, slip, success, slip) : AHEAD;
}

static inline void slide(shmvec_env *env, int slip) {
    const Params *lake = env->params;
    Position *state = env->state;
    int action = ((const Action *)env->action)->value, s = state->s;
    if (!state_exists(env, s, lake->nrow * lake->ncol)) {
        return;
    }
    shmvec_number prob = python_float(1), reward = python_int(0);
    if (lake->cells[s] >> GROUND_SHIFT == ICE) {
        int direction = (action + slip - AHEAD) & 3;
        s += (lake->cells[s] >> direction & 1) * lake->strides[direction];
        prob = lake->probs[slip];
        reward = lake->rewards[lake->cells[s] >> GROUND_SHIFT];
    }
    env->terminated = lake->cells[s] >> GROUND_SHIFT != ICE;
    env->reward = reward.value;
    env->reward_kind = (uint8_t)reward.kind;
    *state = (Position){s, action};
    ((Obs *)env->obs)->value = s;
    ((Info *)env->info)->prob = prob;
}

/* In two passes, whose short chains of dependent steps overlap from one env to the next. */
static void step_block(const shmvec_block *block) {
    shmvec_block envs = *block;
    envs.action_size = sizeof(Action), envs.state_size = sizeof(Position);
    envs.obs_size = sizeof(Obs), envs.info_size = sizeof(Info); /* as constants, they cost less */

    uint8_t active[SHMVEC_MAX_BLOCK], slips[SHMVEC_MAX_BLOCK];
    const int32_t count = list_active(&envs, active);
    for (int32_t k = 0; k < count; k++) {
        shmvec_env env = shmvec_env_at(&envs, active[k]);
        slips[k] = draw_slip(&env);
    }
    for (int32_t k = 0; k < count; k++) {
        shmvec_env env = shmvec_env_at(&envs, active[k]);
        slide(&env, slips[k]);
        shmvec_store_results(&envs, active[k], &env);
    }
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
              .reset = reset, .step_block = step_block, .step_ns = 10);
