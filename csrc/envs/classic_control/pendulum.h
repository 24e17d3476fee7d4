/* Pendulum's structs. The names are Gymnasium's. */
#ifndef SHMVEC_PENDULUM_H
#define SHMVEC_PENDULUM_H

#include <shmvec/kernel.h>

typedef struct {
    shmvec_number max_speed, max_torque, g, m, l;
    double dt;
} PendulumParams;

typedef struct {
    double theta, theta_dot; /* theta is 0 upright, and is never wrapped */
    shmvec_number last_u;    /* the clipped torque of the last step, valid if has_last_u */
    bool has_last_u;
    bool is_python; /* the state was set to Python numbers, which a float32 cost can narrow */
    bool has_state; /* false before the first reset */
} PendulumState;

void pendulum_draw(shmvec_env *env, shmvec_canvas *canvas);

#endif
