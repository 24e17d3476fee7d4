/* The lander's exhaust particles, which are its scenery.
 *
 * In Gymnasium they are bodies in the lander's world, but they meet only the ground and never
 * change the lander's path. So a step only notes a particle's birth, and the next frame moves it.
 * As in Gymnasium, particles age by frames drawn, not by steps. */
#ifndef SHMVEC_LUNAR_LANDER_EXHAUST_H
#define SHMVEC_LUNAR_LANDER_EXHAUST_H

#include "physics/disc.h"
#include "state.h"

#define LANDER_PARTICLE_RADIUS ((float)(2 / LANDER_SCALE))

/* Enough for 1,024 steps without a frame. After that, the oldest make way. */
enum { LANDER_MAX_PARTICLES = 2048 };

enum lander_engine { LANDER_MAIN_ENGINE, LANDER_SIDE_ENGINE };

typedef struct {
    phys_disc disc;
    double glow;    /* Gymnasium's ttl: starts as the throttle, and falls with each frame */
    uint32_t clock; /* the step that `disc` has reached */
    uint8_t engine; /* enum lander_engine */
} LanderParticle;

typedef struct {
    uint32_t clock; /* steps since the reset */
    uint32_t first, count;
    LanderParticle queue[LANDER_MAX_PARTICLES]; /* circular, the oldest first */
} LanderExhaust;

static inline LanderParticle *lander_particle(LanderExhaust *exhaust, uint32_t index) {
    return &exhaust->queue[(exhaust->first + index) % LANDER_MAX_PARTICLES];
}

/* These two do nothing if `exhaust` is NULL. */

static inline void lander_clear_exhaust(LanderExhaust *exhaust) {
    if (exhaust) {
        exhaust->clock = exhaust->first = exhaust->count = 0;
    }
}

static inline void lander_count_step(LanderExhaust *exhaust) {
    if (exhaust) {
        exhaust->clock++;
    }
}

void lander_emit(const shmvec_env *env, enum lander_engine engine, double throttle, phys_vec at,
                 phys_vec impulse);

/* Readies the particles for one more frame: ages them, drops the spent and moves the others. */
void lander_age_exhaust(const shmvec_env *env);

#endif
