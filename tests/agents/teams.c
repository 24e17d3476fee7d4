/* Two wolves, which leave with the action 1, and a hare that joins in the first step. */
#include <shmvec/agents.h>

typedef struct {
    int64_t time;
} State;

typedef struct {
    int64_t wolf[2];
    float hare[2];
} Action;

typedef struct {
    shmvec_agent agents[3];
    int64_t wolf[2];
    float ears[2], state[1];
} Obs;

typedef struct {
    int64_t hunger[2];
} Info;

static void observe(shmvec_env *env) {
    Obs *obs = env->obs;
    obs->state[0] = obs->wolf[0] = obs->wolf[1] = ((State *)env->state)->time;
    obs->ears[0] = obs->ears[1] = 7;
}

static void reset(shmvec_env *env) {
    ((State *)env->state)->time = 0;
    ((Obs *)env->obs)->agents[2].present = false;
    observe(env);
}

static void step(shmvec_env *env) {
    const Action *action = env->action;
    shmvec_agent *agents = ((Obs *)env->obs)->agents;
    ((State *)env->state)->time++;
    for (int i = 0; i < 2; i++) {
        agents[i].terminated = action->wolf[i] == 1;
    }
    agents[2].reward = agents[2].present ? action->hare[0] + action->hare[1] : 0;
    agents[2].present = true;
    observe(env);
}

SHMVEC_KERNEL(.state = SHMVEC_OPAQUE(State),
              .observation = SHMVEC_RECORD(Obs, SHMVEC_AGENTS(Obs, agents),
                                           SHMVEC_FIELD(Obs, wolf, .n = 3),
                                           SHMVEC_FIELD(Obs, ears, .name = "hare.ears",
                                                        .shape = {1, 2}),
                                           SHMVEC_FIELD(Obs, state)),
              .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, wolf, .n = 2),
                                      SHMVEC_FIELD(Action, hare, .shape = {1, 2})),
              .info = SHMVEC_RECORD(Info, SHMVEC_FIELD(Info, hunger, .name = "wolf.hunger")),
              .reset = reset, .step = step, .max_episode_steps = 2);
