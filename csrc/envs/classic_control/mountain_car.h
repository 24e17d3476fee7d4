/* MountainCar's structs. The names are Gymnasium's. */
#ifndef SHMVEC_MOUNTAIN_CAR_H
#define SHMVEC_MOUNTAIN_CAR_H

#include <shmvec/kernel.h>

typedef struct {
    double min_position, max_position, max_speed, goal_position;
    shmvec_number goal_velocity;
    double force, gravity;
} MountainCarParams;

typedef struct {
    double position, velocity;
    /* Gymnasium's state is an array after a reset, and a tuple after a step. The tuple's velocity
     * is the int 0 if the left wall stopped the car. */
    bool is_tuple, hit_wall;
    bool has_state; /* false before the first reset */
} MountainCarState;

void mountain_car_draw(shmvec_env *env, shmvec_canvas *canvas);

#endif
