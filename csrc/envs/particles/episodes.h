/* Makes a kernel of a scenario. */
#ifndef SHMVEC_PARTICLES_EPISODES_H
#define SHMVEC_PARTICLES_EPISODES_H

#include "sight.h"

#include <shmvec/engine.h>

#include <stdlib.h>

enum { PARTICLES_PARAMS = 20 };
extern const shmvec_field particles_params[PARTICLES_PARAMS];

void particles_open(shmvec_opening *opening, const Scenario *scenario);
void particles_reset(shmvec_env *env);
void particles_step(const shmvec_block *block);

/* Ends a scenario's file, with the members of its Scenario. */
#define PARTICLES_KERNEL(...)                                                                      \
    static void open_scenario(shmvec_opening *opening) {                                           \
        static const Scenario scenario = {__VA_ARGS__};                                            \
        particles_open(opening, &scenario);                                                        \
    }                                                                                              \
    SHMVEC_KERNEL(.params = {sizeof(Params), PARTICLES_PARAMS, particles_params},                  \
                  .open = open_scenario, .close = free, .reset = particles_reset,                  \
                  .step_block = particles_step, .state_version = 1)

#endif
