/* CartPole's structs. The names are Gymnasium's. */
#ifndef SHMVEC_CARTPOLE_H
#define SHMVEC_CARTPOLE_H

#include <shmvec/kernel.h>

typedef struct {
    double gravity, masscart, masspole;
    double length; /* half the pole's */
    /* As in Gymnasium, these two do not follow a change of the masses or the length. */
    double total_mass, polemass_length;
    double force_mag, tau;
    double theta_threshold_radians, x_threshold;
    char kinematics_integrator[31]; /* "euler"; anything else is semi-implicit */
    bool sutton_barto_reward;
} CartPoleParams;

typedef struct {
    double x, x_dot, theta, theta_dot;
    uint32_t steps_beyond_terminated; /* valid once has_fallen */
    bool has_fallen;
    bool has_state; /* false before the first reset */
} CartPoleState;

void cartpole_draw(shmvec_env *env, shmvec_canvas *canvas);

#endif
