/* GoToObject: say `done` beside the place where the thing that the mission names began. */
#include "../level.h"

typedef struct {
    mg_params shared;
    int32_t numObjs;
} Params;

static void generate(shmvec_env *env) {
    const int count = ((const Params *)env->params)->numObjs;
    mg_enclose(env);
    mg_place_distinct(env, count, NULL);
    mg_place_agent(env, (mg_search){0});
    if (!mg_failed(env)) {
        const mg_point target = mg_spot(env, mg_random(env, 0, count));
        mg_set_spot(env, 0, target);
        mg_state_of(env)->mission = (uint16_t)mg_thing_number(*mg_at(env, target), 3);
    }
}

MG_LEVEL(mg_step_to_spot, 7, MG_OWN(numObjs));
