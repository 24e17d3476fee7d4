/* Taxi: fetch a passenger from one of four stands on a walled grid, and bring them to another.
 * Dietterich, Hierarchical Reinforcement Learning with the MAXQ Value Function Decomposition. */
#include "tabular.h"

enum { SIDE = 5, CELLS = SIDE * SIDE, STANDS = 4, ABOARD = STANDS, NO_STAND = -1 };
enum { STATES = CELLS * (STANDS + 1) * STANDS };
enum { SOUTH, NORTH, EAST, WEST, PICK_UP, DROP_OFF, ACTIONS };

typedef struct {
    shmvec_number rainy_probability;
    double fickle_probability;
    bool is_rainy, fickle_passenger;
} Params;

typedef struct {
    int32_t s, lastaction;
    int32_t taxi_orientation; /* the last direction that was rendered */
    bool fickle_step;         /* the passenger is yet to change their mind */
} State;

typedef struct {
    shmvec_number prob;
    int8_t action_mask[ACTIONS];
} Info;

typedef struct {
    int cell;      /* row * SIDE + column */
    int passenger; /* a stand, or ABOARD */
    int destination;
} Trip;

/* For each direction, the cells from which the way is open. */
// clang-format off
static const int8_t way_open[4][CELLS] = {
    [SOUTH] = {1, 1, 1, 1, 1,  1, 1, 1, 1, 1,  1, 1, 1, 1, 1,  1, 1, 1, 1, 1,  0, 0, 0, 0, 0},
    [NORTH] = {0, 0, 0, 0, 0,  1, 1, 1, 1, 1,  1, 1, 1, 1, 1,  1, 1, 1, 1, 1,  1, 1, 1, 1, 1},
    [EAST]  = {1, 0, 1, 1, 0,  1, 0, 1, 1, 0,  1, 1, 1, 1, 0,  0, 1, 0, 1, 0,  0, 1, 0, 1, 0},
    [WEST]  = {0, 1, 0, 1, 1,  0, 1, 0, 1, 1,  0, 1, 1, 1, 1,  0, 0, 1, 0, 1,  0, 0, 1, 0, 1},
};
// clang-format on

/* Red, green, yellow and blue. */
static inline int stand_at(int cell) {
    static const int8_t numbered_from_one[CELLS] = {[0] = 1, [4] = 2, [20] = 3, [23] = 4};
    return numbered_from_one[cell] - 1;
}

static inline int encode(Trip trip) {
    return (trip.cell * (STANDS + 1) + trip.passenger) * STANDS + trip.destination;
}

static inline Trip decode(int s) {
    return (Trip){s / STANDS / (STANDS + 1), s / STANDS % (STANDS + 1), s % STANDS};
}

static inline int drive(int cell, int direction) {
    static const int8_t stride[] = {[SOUTH] = SIDE, [NORTH] = -SIDE, [EAST] = 1, [WEST] = -1};
    return cell + way_open[direction][cell] * stride[direction];
}

/* The stand with that rank among those other than `stand`. */
static inline int other_stand(int stand, int rank) {
    return rank + (rank >= stand);
}

static inline bool can_pick_up(Trip trip) {
    return trip.passenger == stand_at(trip.cell);
}

static inline bool can_drop_off(Trip trip) {
    return (trip.passenger == ABOARD) & (stand_at(trip.cell) != NO_STAND);
}

static inline void observe(shmvec_env *env, Trip trip, shmvec_number prob) {
    Info *info = env->info;
    info->prob = prob;
    for (int direction = SOUTH; direction <= WEST; direction++) {
        info->action_mask[direction] = way_open[direction][trip.cell];
    }
    info->action_mask[PICK_UP] = can_pick_up(trip);
    info->action_mask[DROP_OFF] = can_drop_off(trip);
    ((Obs *)env->obs)->value = ((State *)env->state)->s = encode(trip);
}

static void reset(shmvec_env *env) {
    const Params *params = env->params;
    State *state = env->state;

    /* Any cell, with the passenger at any stand but the destination, in the order of `encode`. */
    enum { OTHERS = STANDS - 1, JOURNEYS = STANDS * OTHERS };
    int start = pick_evenly(shmvec_random(env->rng), CELLS * JOURNEYS);
    Trip trip = decode(0);
    if (start >= 0) {
        int passenger = start % JOURNEYS / OTHERS;
        trip = (Trip){start / JOURNEYS, passenger, other_stand(passenger, start % OTHERS)};
    }
    state->lastaction = NO_ACTION;
    state->taxi_orientation = SOUTH;
    state->fickle_step =
        params->fickle_passenger && shmvec_random(env->rng) < params->fickle_probability;
    observe(env, trip, python_float(1));
}

static inline void step(shmvec_env *env) {
    /* In the rain the taxi goes ahead, or skids to its left or its right. */
    static const int8_t skid[4][3] = {
        {SOUTH, EAST, WEST}, {NORTH, WEST, EAST}, {EAST, NORTH, SOUTH}, {WEST, SOUTH, NORTH}};
    const Params *params = env->params;
    State *state = env->state;
    int action = ((const Action *)env->action)->value;
    if (!state_exists(env, state->s, STATES)) {
        return;
    }
    double draw = shmvec_random(env->rng);

    Trip trip = decode(state->s);
    shmvec_number prob = python_float(1);
    int drives = action < PICK_UP, heading = action & 3, from = trip.cell;
    int direction = heading;
    if (params->is_rainy && drives) {
        double ahead = params->rainy_probability.value, aside = (1.0 - ahead) / 2.0;
        int outcome = pick_of_three(draw, ahead, aside, aside);
        prob = outcome == 0 ? params->rainy_probability : python_float(aside);
        direction = skid[heading][outcome];
    }
    /* A taxi that faces a wall does not skid either. */
    trip.cell += (drives & way_open[heading][from]) * (drive(from, direction) - from);
    env->reward = -10 + 9 * drives;

    if ((action == PICK_UP) & can_pick_up(trip)) {
        trip.passenger = ABOARD;
        env->reward = -1;
    } else if ((action == DROP_OFF) & can_drop_off(trip)) {
        trip.passenger = stand_at(trip.cell);
        env->terminated = trip.passenger == trip.destination;
        env->reward = env->terminated ? 20 : -1;
    }

    if (params->fickle_passenger && state->fickle_step && trip.passenger == ABOARD &&
        trip.cell != from) {
        state->fickle_step = false;
        trip.destination = other_stand(trip.destination, (int)shmvec_choice(env->rng, STANDS - 1));
    }
    state->lastaction = action;
    env->reward_kind = SHMVEC_PY_INT;
    observe(env, trip, prob);
}

static void step_block(const shmvec_block *block) {
    shmvec_each(block, step);
}

SHMVEC_KERNEL(.state_version = 1,
              .params = SHMVEC_RECORD(Params,
                                      SHMVEC_FIELD(Params, is_rainy, .flags = SHMVEC_HIDDEN),
                                      SHMVEC_FIELD(Params, rainy_probability, .value = 0.8,
                                                   .flags = SHMVEC_READ_ONLY),
                                      SHMVEC_FIELD(Params, fickle_passenger),
                                      SHMVEC_FIELD(Params, fickle_probability, .value = 0.3)),
              .state = SHMVEC_RECORD(State, SHMVEC_FIELD(State, s),
                                     SHMVEC_FIELD(State, lastaction, .value = NO_ACTION),
                                     SHMVEC_FIELD(State, taxi_orientation),
                                     SHMVEC_FIELD(State, fickle_step)),
              .observation = SHMVEC_RECORD(Obs, SHMVEC_FIELD(Obs, value, .n = STATES)),
              .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, value, .n = ACTIONS)),
              .info = SHMVEC_RECORD(Info, SHMVEC_FIELD(Info, prob),
                                    SHMVEC_FIELD(Info, action_mask)),
              .reset = reset, .step_block = step_block, .step_ns = 12);
