/* The tyre model is float64, in Gymnasium's order of operations. The bodies are float32. */
#include "car.h"

#include <string.h>

#define ENGINE_POWER (100000000 * CAR_UNIT * CAR_UNIT)
#define WHEEL_INERTIA (4000 * CAR_UNIT * CAR_UNIT)
#define ROAD_GRIP (1000000 * CAR_UNIT * CAR_UNIT) /* the most force that a tyre passes on */
#define GRASS_GRIP (ROAD_GRIP * 0.6)
#define TYRE_STIFFNESS (205000 * CAR_UNIT * CAR_UNIT) /* force per speed of slip */
#define STEERING_TORQUE (180 * 900 * CAR_UNIT * CAR_UNIT)
#define STEERING_LOCK 0.4f

typedef struct Drawing {
    int count;
    int points[PHYS_MAX_VERTICES][2];
} Drawing;

static const int AXLES[WHEELS][2] = {{-55, 80}, {55, 80}, {-55, -82}, {55, -82}};

static const Drawing HULL_DRAWINGS[HULL_PIECES] = {
    {4, {{-60, 130}, {60, 130}, {60, 110}, {-60, 110}}},
    {4, {{-15, 120}, {15, 120}, {20, 20}, {-20, 20}}},
    {8, {{25, 20}, {50, -10}, {50, -40}, {20, -90}, {-20, -90}, {-50, -40}, {-50, -10}, {-25, 20}}},
    {4, {{-50, -120}, {50, -120}, {50, -90}, {-50, -90}}},
};

static const Drawing WHEEL_DRAWING = {4,
                                      {{-WHEEL_HALF_WIDTH, WHEEL_RADIUS},
                                       {WHEEL_HALF_WIDTH, WHEEL_RADIUS},
                                       {WHEEL_HALF_WIDTH, -WHEEL_RADIUS},
                                       {-WHEEL_HALF_WIDTH, -WHEEL_RADIUS}}};

static phys_vec in_metres(const int point[2]) {
    return phys_vec_of(point[0] * CAR_UNIT, point[1] * CAR_UNIT);
}

static phys_polygon polygon_of(const Drawing *drawing) {
    phys_vec points[PHYS_MAX_VERTICES];
    for (int i = 0; i < drawing->count; i++) {
        points[i] = in_metres(drawing->points[i]);
    }
    return phys_polygon_around(points, drawing->count);
}

CarModel car_model(void) {
    CarModel model = {.wheel = polygon_of(&WHEEL_DRAWING),
                      .rig = {.body_count = 1 + WHEELS,
                              .joint_count = WHEELS,
                              .dt = (float)CAR_DT,
                              .velocity_iterations = 180,
                              .position_iterations = 60}};
    for (int i = 0; i < HULL_PIECES; i++) {
        model.hull[i] = polygon_of(&HULL_DRAWINGS[i]);
    }
    model.rig.parts[HULL].mass = phys_weigh(model.hull, HULL_PIECES, 1.0f);
    for (int i = 0; i < WHEELS; i++) {
        model.rig.parts[1 + i].mass = phys_weigh(&model.wheel, 1, 0.1f);
        model.rig.hinges[i] = (phys_hinge){.a = HULL,
                                           .b = 1 + i,
                                           .anchor_a = in_metres(AXLES[i]),
                                           .lower = -STEERING_LOCK,
                                           .upper = STEERING_LOCK};
    }
    return model;
}

void car_place(Car *car, const CarModel *model, double x, double y, double angle) {
    memset(car, 0, sizeof *car);
    car->bodies[HULL] = phys_new_body(&model->rig.parts[HULL], phys_vec_of(x, y), (float)angle, 0);
    for (int i = 0; i < WHEELS; i++) {
        /* The offset is not turned with the car: the joints pull the wheels into place. */
        phys_vec origin = phys_vec_of(x + AXLES[i][0] * CAR_UNIT, y + AXLES[i][1] * CAR_UNIT);
        car->bodies[1 + i] = phys_new_body(&model->rig.parts[1 + i], origin, (float)angle, 0);
    }
}

void car_control(Car *car, double steering, double gas, double brake) {
    car->steering = steering;
    car->gas += fmin(fmin(fmax(gas, 0), 1) - car->gas, 0.1); /* it rises slowly and drops at once */
    car->brake = brake;
}

static void trace_skid(Car *car, Wheel *wheel, phys_vec position) {
    if (wheel->mark && wheel->mark_on_road == wheel->on_road &&
        wheel->mark_length < MAX_SKID_POINTS) {
        if (car->marks_made - wheel->mark < MAX_SKIDS) { /* else newer marks have pushed it out */
            SkidMark *mark = &car->marks[wheel->mark % MAX_SKIDS];
            mark->points[mark->count++] = position;
        }
        wheel->mark_length++;
    } else if (!wheel->slipping) {
        wheel->slipping = true;
    } else {
        /* Gymnasium keeps the slip's start as a live view of the position, so both points are it.
         */
        wheel->mark = ++car->marks_made;
        wheel->mark_length = 2;
        wheel->mark_on_road = wheel->on_road;
        wheel->slipping = false;
        car->marks[wheel->mark % MAX_SKIDS] = (SkidMark){{position, position}, 2, wheel->on_road};
    }
}

static void spin(Wheel *wheel, double gas, double brake) {
    /* Power is inertia * omega * d(omega)/dt. The 5 keeps a wheel at rest from dividing by zero. */
    wheel->omega += CAR_DT * ENGINE_POWER * gas / WHEEL_INERTIA / (fabs(wheel->omega) + 5.0);
    if (brake >= 0.9) {
        wheel->omega = 0;
    } else if (brake > 0) {
        wheel->omega -= car_sign(wheel->omega) * fmin(15 * brake, fabs(wheel->omega));
    }
    wheel->phase += wheel->omega * CAR_DT;
}

/* A tyre pushes against its slip, in proportion, up to the limit of its grip. */
static void grip(Car *car, Wheel *wheel, phys_body *body) {
    const double radius = WHEEL_RADIUS * CAR_UNIT;
    const double limit = wheel->on_road ? ROAD_GRIP : GRASS_GRIP;
    double cos = body->pose.rotation.cos, sin = body->pose.rotation.sin;
    double forward_speed = cos * body->velocity.y - sin * body->velocity.x;
    double side_speed = cos * body->velocity.x + sin * body->velocity.y;

    double forward = (wheel->omega * radius - forward_speed) * TYRE_STIFFNESS;
    double side = -side_speed * TYRE_STIFFNESS;
    double force = sqrt(forward * forward + side * side);
    if (force > 2 * limit) {
        trace_skid(car, wheel, body->pose.origin);
    } else {
        wheel->slipping = false;
        wheel->mark = 0;
    }
    if (force > limit) {
        forward = forward / force * limit;
        side = side / force * limit;
    }
    wheel->omega -= CAR_DT * forward * radius / WHEEL_INERTIA;
    phys_apply_force(body, phys_vec_of(side * cos - forward * sin, side * sin + forward * cos));
}

void car_drive(Car *car, const CarModel *model) {
    for (int i = 0; i < WHEELS; i++) {
        const bool front = i < 2;
        const phys_hinge *hinge = &model->rig.hinges[i];
        double error = (front ? car->steering : 0) - phys_joint_angle(hinge, car->bodies);
        phys_drive(hinge, car->bodies, &car->joints[i],
                   (float)(car_sign(error) * fmin(50 * fabs(error), 3)), (float)STEERING_TORQUE);
        spin(&car->wheels[i], front ? 0 : car->gas, car->brake);
        grip(car, &car->wheels[i], &car->bodies[1 + i]);
    }
}
