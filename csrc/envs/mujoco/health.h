/* The reward for staying upright, in the envs that can fall. */
#ifndef SHMVEC_MUJOCO_HEALTH_H
#define SHMVEC_MUJOCO_HEALTH_H

#include "simulation.h"

typedef struct {
    shmvec_number reward;
    bool terminates;
    double z_range[2];
} health_params;

#define HEALTH                                                                                     \
    SHMVEC_FIELD(Params, health.reward, .name = "_healthy_reward"),                                \
        SHMVEC_FIELD(Params, health.terminates, .name = "_terminate_when_unhealthy"),              \
        SHMVEC_FIELD(Params, health.z_range, .name = "_healthy_z_range")

/* Ends the episode if it is to end, and gives the reward. v4 pays it for that last step too.
 * `by_numpy` says that Gymnasium has the health as an np.bool, which the reward's type follows. */
static inline shmvec_number judge(const simulation *sim, shmvec_env *env, const health_params *p,
                                  bool is_healthy, bool by_numpy) {
    env->terminated = !is_healthy && p->terminates;
    if (sim->version == 4) {
        const double reward = (double)(is_healthy || p->terminates) * p->reward.value;
        const bool is_python = p->reward.kind != SHMVEC_NP_FLOAT64;
        return (shmvec_number){reward, is_python ? SHMVEC_PY_FLOAT : SHMVEC_NP_FLOAT64};
    }
    const shmvec_number reward = only_if(is_healthy, p->reward);
    return by_numpy && reward.kind == SHMVEC_PY_FLOAT ? float64(reward.value) : reward;
}

#endif
