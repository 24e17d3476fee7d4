/* CarRacing's car: a hull on four hinged wheels, with rear-wheel drive and a model of tyre grip. */
#ifndef SHMVEC_CAR_RACING_CAR_H
#define SHMVEC_CAR_RACING_CAR_H

#include "physics/world.h"

#define CAR_DT (1.0 / 50)
#define CAR_UNIT 0.02 /* metres; the car's drawing is in these */

enum {
    WHEELS = 4, /* front left, front right, rear left, rear right */
    HULL = 0,   /* among the bodies; wheel i is body 1 + i, on joint i */
    HULL_PIECES = 4,
    WHEEL_RADIUS = 27,
    WHEEL_HALF_WIDTH = 14,
    MAX_SKIDS = 30,
    MAX_SKID_POINTS = 30,
};

/* What all cars have in common. */
typedef struct CarModel {
    phys_rig rig;
    phys_polygon hull[HULL_PIECES], wheel;
} CarModel;

typedef struct Wheel {
    double omega, phase; /* of its rolling */
    bool on_road;        /* as of the last world step */
    bool slipping;       /* it has skidded for a step, and the next such step starts a mark */
    int64_t mark;        /* the number of the mark that it is drawing, from 1; or 0 */
    int32_t mark_length;
    bool mark_on_road;
} Wheel;

typedef struct SkidMark {
    phys_vec points[MAX_SKID_POINTS];
    int32_t count;
    bool on_road;
} SkidMark;

typedef struct Car {
    phys_body bodies[1 + WHEELS];
    phys_joint joints[WHEELS];
    Wheel wheels[WHEELS];
    double steering, gas, brake;
    int64_t marks_made;
    SkidMark marks[MAX_SKIDS]; /* the latest; mark n is at n % MAX_SKIDS */
} Car;

CarModel car_model(void);

/* Makes a new car, at rest. */
void car_place(Car *car, const CarModel *model, double x, double y, double angle);

/* Steering is the front wheels' target angle. A brake of 0.9 or more locks the wheels. */
void car_control(Car *car, double steering, double gas, double brake);

/* Spins the wheels, and sets the motors and forces for the next world step. */
void car_drive(Car *car, const CarModel *model);

static inline double car_sign(double value) {
    return (value > 0) - (value < 0);
}

#endif
