/* The observation of both humanoid envs. */
#ifndef SHMVEC_MUJOCO_HUMANOID_VIEW_H
#define SHMVEC_MUJOCO_HUMANOID_VIEW_H

#include "simulation.h"

typedef struct {
    bool cinert, cvel, qfrc_actuator, cfrc_ext;
} included_parts;

#define INCLUDES(part)                                                                             \
    SHMVEC_FIELD(Params, included.part, .name = "_include_" #part "_in_observation",               \
                 .flags = SHMVEC_READ_ONLY)
#define INCLUDED INCLUDES(cinert), INCLUDES(cvel), INCLUDES(qfrc_actuator), INCLUDES(cfrc_ext)

/* v4 shows every part. v5 drops what is always zero: the world's row, and the free joint's. */
static inline void show_humanoid(simulation *sim, bool without_position, included_parts included) {
    const bool v4 = sim->version == 4;
    show(sim, from(sim->qpos, 2 * without_position));
    show(sim, sim->qvel);
    if (v4 || included.cinert) {
        show(sim, from(sim->cinert, v4 ? 0 : 10));
    }
    if (v4 || included.cvel) {
        show(sim, from(sim->cvel, v4 ? 0 : 6));
    }
    if (v4 || included.qfrc_actuator) {
        show(sim, from(sim->qfrc_actuator, v4 ? 0 : 6));
    }
    if (v4 || included.cfrc_ext) {
        show(sim, from(sim->cfrc_ext, v4 ? 0 : 6));
    }
}

#define TENDONS SHMVEC_LATER("tendon_length"), SHMVEC_LATER("tendon_velocity")

#endif
