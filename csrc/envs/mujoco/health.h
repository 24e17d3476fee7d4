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

/* Ends the episode if it is to end, and gives the reward. v4 pays it for that last step too. */
static inline shmvec_number judge(const simulation *sim, shmvec_env *env, const health_params *p,
                                  bool is_healthy) {
    env->terminated = !is_healthy && p->terminates;
    if (sim->version == 4) {
        return float64((double)(is_healthy || p->terminates) * p->reward.value);
    }
    return only_if(is_healthy, p->reward);
}

#endif
