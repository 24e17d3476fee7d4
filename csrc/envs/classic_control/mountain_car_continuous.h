/* MountainCarContinuous's structs. The names are Gymnasium's. */
#ifndef SHMVEC_MOUNTAIN_CAR_CONTINUOUS_H
#define SHMVEC_MOUNTAIN_CAR_CONTINUOUS_H

#include <shmvec/kernel.h>

typedef struct {
    shmvec_number min_action, max_action, power;
    shmvec_number min_position, max_position, max_speed, goal_position, goal_velocity;
} MountainCarContinuousParams;

typedef struct {
    shmvec_number position, velocity; /* float64 after a reset, and float32 after a step */
    bool has_state;                   /* false before the first reset */
} MountainCarContinuousState;

void mountain_car_continuous_draw(shmvec_env *env, shmvec_canvas *canvas);

#endif
