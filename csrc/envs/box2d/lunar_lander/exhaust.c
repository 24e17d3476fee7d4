#include "exhaust.h"

#include "rig.h"

static phys_disc_setting setting_of(const LanderState *state, enum lander_engine engine) {
    return (phys_disc_setting){.radius = LANDER_PARTICLE_RADIUS,
                               .density = engine == LANDER_MAIN_ENGINE ? 3.5f : 0.7f,
                               .friction = 0.1f,
                               .restitution = 0.3f,
                               .ground = {state->pieces, NULL, LANDER_PIECES},
                               .gravity = {0, state->gravity},
                               .dt = lander_rig.dt,
                               .velocity_iterations = lander_rig.velocity_iterations,
                               .position_iterations = lander_rig.position_iterations};
}

static void drop_oldest(LanderExhaust *exhaust) {
    exhaust->count--;
    exhaust->first = exhaust->count ? (exhaust->first + 1) % LANDER_MAX_PARTICLES : 0;
}

void lander_emit(const shmvec_env *env, enum lander_engine engine, double throttle, phys_vec at,
                 phys_vec impulse) {
    LanderExhaust *exhaust = env->scenery;
    if (exhaust->count == LANDER_MAX_PARTICLES) {
        drop_oldest(exhaust);
    }
    phys_disc_setting setting = setting_of(env->state, engine);
    *lander_particle(exhaust, exhaust->count++) = (LanderParticle){
        phys_launch_disc(&setting, at, impulse), throttle, exhaust->clock, (uint8_t)engine};
}

void lander_age_exhaust(const shmvec_env *env) {
    LanderExhaust *exhaust = env->scenery;
    for (uint32_t i = 0; i < exhaust->count; i++) {
        lander_particle(exhaust, i)->glow -= 0.15;
    }
    /* A spent particle stays for as long as an older one does. */
    while (exhaust->count > 0 && lander_particle(exhaust, 0)->glow < 0) {
        drop_oldest(exhaust);
    }
    for (uint32_t i = 0; i < exhaust->count; i++) {
        LanderParticle *particle = lander_particle(exhaust, i);
        phys_disc_setting setting = setting_of(env->state, particle->engine);
        phys_step_disc(&setting, &particle->disc, exhaust->clock - particle->clock);
        particle->clock = exhaust->clock;
    }
}
