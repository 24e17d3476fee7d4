/* Unlock: open the locked door between two rooms. */
#include "../level.h"
#include "../rooms.h"

typedef struct {
    mg_params shared;
} Params;

static void generate(shmvec_env *env) {
    const mg_point first = {0, 0};
    mg_house house;
    mg_build_house(&house, env, 6);
    const mg_point door = mg_add_door(&house, first, MG_EAST, MG_ANY_COLOR, true);
    mg_add_thing(&house, first, MG_KEY, mg_color_of(*mg_at(env, door)));
    mg_add_agent(&house, first);
    mg_set_spot(env, 0, door);
}

static void step(shmvec_env *env) {
    if (mg_step(env) && mg_kind_of(*mg_at(env, mg_spot(env, 0))) == MG_OPEN_DOOR &&
        mg_action_of(env) == MG_TOGGLE) {
        mg_win(env);
    }
}

MG_LEVEL(step, 7);
