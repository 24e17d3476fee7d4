/* Acrobot's structs. Gymnasium spells most of the parameters in capitals. */
#ifndef SHMVEC_ACROBOT_H
#define SHMVEC_ACROBOT_H

#include <shmvec/kernel.h>

typedef struct {
    double dt;
    double link_length_1, link_length_2; /* only the drawing uses the second */
    double link_mass_1, link_mass_2;
    double link_com_pos_1, link_com_pos_2;
    double link_moi;
    double max_vel_1, max_vel_2;
    double torque_noise_max;
    shmvec_number avail_torque[3];
    char book_or_nips[16]; /* "nips"; anything else follows the book */
} AcrobotParams;

typedef struct {
    double theta1, theta2; /* from hanging down, and from the line of the first link */
    double dtheta1, dtheta2;
    bool is_float32; /* Gymnasium's state is a float32 array from a reset to the next step */
    bool has_state;  /* false before the first reset */
} AcrobotState;

void acrobot_draw(shmvec_env *env, shmvec_canvas *canvas);

#endif
