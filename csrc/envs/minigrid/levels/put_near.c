/* PutNear: carry one thing to a cell that touches the place where another began, spot 0. */
#include "../level.h"

#include <stdlib.h>

typedef struct {
    mg_params shared;
    int32_t numObjs;
} Params;

static bool touches_a_thing(const shmvec_env *env, mg_point at) {
    for (int y = at.y - 1; y <= at.y + 1; y++) {
        for (int x = at.x - 1; x <= at.x + 1; x++) {
            const int kind = mg_kind_of(*mg_at(env, (mg_point){x, y}));
            if (kind >= MG_KEY && kind <= MG_BOX) {
                return true;
            }
        }
    }
    return false;
}

static void generate(shmvec_env *env) {
    const int count = ((const Params *)env->params)->numObjs;
    mg_state *state = env->state;
    mg_enclose(env);
    mg_place_distinct(env, count, touches_a_thing);
    mg_place_agent(env, (mg_search){0});
    if (count < 2) {
        mg_give_up(env, "it needs two objects");
    }
    if (mg_failed(env)) {
        return;
    }
    int moved = mg_random(env, 0, count), target;
    do {
        target = mg_random(env, 0, count);
    } while (target == moved);
    state->wanted = *mg_at(env, mg_spot(env, moved));
    mg_set_spot(env, 0, mg_spot(env, target));
    state->mission = (uint16_t)(mg_thing_number(state->wanted, 3) * 3 * MG_COLORS +
                                mg_thing_number(*mg_at(env, mg_spot(env, 0)), 3));
}

static void step(shmvec_env *env) {
    const mg_state *state = env->state;
    const bool had = state->carrying != MG_EMPTY;
    if (!mg_step(env)) {
        return;
    }
    const bool has = state->carrying != MG_EMPTY;
    const int action = mg_action_of(env);
    env->terminated |= (action == MG_PICKUP && has && state->carrying != state->wanted) ||
                       (action == MG_DROP && had);
    const mg_point dropped = mg_front(env), target = mg_spot(env, 0);
    if (had && !has && abs(dropped.x - target.x) <= 1 && abs(dropped.y - target.y) <= 1) {
        mg_win(env);
    }
}

MG_LEVEL(step, 7, MG_OWN(numObjs));
