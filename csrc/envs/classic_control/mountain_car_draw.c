/* The frame of both mountain cars. A continuous car's position is a float32 after a step, which
 * carries over into its pixels, so the arithmetic is in `numbers` with every lane the same. */
#include "mountain_car.h"
#include "mountain_car_continuous.h"

#include "figures.h"
#include "numerics/angles.h"
#include "numerics/exact.h"

enum { WHEEL = 0x808080, FLAG = 0xcccc00, SLOPE_POINTS = 100 };

typedef struct {
    numbers left, right, goal, car; /* positions */
    numbers scale;                  /* pixels per unit */
} Valley;

static numbers height_at(numbers position) {
    numbers phase = numbers_multiply(literal(3), position);
    numbers sine = phase.float32[0]
                       ? numbers_of(lanes_of(numpy_sinf((float)phase.value[0])), SHMVEC_NP_FLOAT32)
                       : numbers_of(lanes_of(sin(phase.value[0])), SHMVEC_NP_FLOAT64);
    return numbers_add(numbers_multiply(sine, literal(0.45)), literal(0.55));
}

typedef struct {
    numbers x, y; /* pixels */
} Spot;

static Spot spot_at(const Valley *valley, numbers position) {
    return (Spot){numbers_multiply(numbers_subtract(position, valley->left), valley->scale),
                  numbers_multiply(height_at(position), valley->scale)};
}

/* A turned point of the car, on the screen. */
static shmvec_point on_car(const Spot *car, shmvec_point point) {
    const double clearance = 10;
    return (shmvec_point){numbers_add(literal(point.x), car->x).value[0],
                          numbers_add(literal(point.y + clearance), car->y).value[0]};
}

static void draw_slope(const shmvec_canvas *canvas, double left, double right, double scale) {
    shmvec_point points[SLOPE_POINTS];
    double spacing = (right - left) / (SLOPE_POINTS - 1);
    for (int i = 0; i < SLOPE_POINTS; i++) {
        double x = i == SLOPE_POINTS - 1 ? right : i * spacing + left;
        points[i] = (shmvec_point){(x - left) * scale, (sin(3 * x) * 0.45 + 0.55) * scale};
    }
    shmvec_draw_aalines(canvas, BLACK, false, points, SLOPE_POINTS);
}

static void draw_car(const shmvec_canvas *canvas, const Valley *valley) {
    Spot car = spot_at(valley, valley->car);
    shmvec_turn tilt = shmvec_turn_by(cos(numbers_multiply(literal(3), valley->car).value[0]));
    shmvec_point body[4];
    turn_rectangle(body, (shmvec_point){-20, 0}, (shmvec_point){20, 20}, tilt);
    for (int i = 0; i < 4; i++) {
        body[i] = on_car(&car, body[i]);
    }
    solid_polygon(canvas, BLACK, body, 4);
    solid_circle(canvas, WHEEL, on_car(&car, shmvec_rotate((shmvec_point){10, 0}, tilt)), 8);
    solid_circle(canvas, WHEEL, on_car(&car, shmvec_rotate((shmvec_point){-10, 0}, tilt)), 8);
}

static void draw_flag(const shmvec_canvas *canvas, const Valley *valley) {
    Spot goal = spot_at(valley, valley->goal);
    double x = trunc(goal.x.value[0]), foot = trunc(goal.y.value[0]), top = foot + 50;
    shmvec_draw_line(canvas, BLACK, (shmvec_point){x, foot}, (shmvec_point){x, top}, 1);
    solid_polygon(canvas, FLAG, (shmvec_point[]){{x, top}, {x, top - 10}, {x + 25, top - 5}}, 3);
}

static void draw(shmvec_canvas *canvas, Valley *valley) {
    valley->scale =
        numbers_divide(literal(canvas->width), numbers_subtract(valley->right, valley->left));
    begin_frame(canvas);
    draw_slope(canvas, valley->left.value[0], valley->right.value[0], valley->scale.value[0]);
    draw_car(canvas, valley);
    draw_flag(canvas, valley);
}

void mountain_car_draw(shmvec_env *env, shmvec_canvas *canvas) {
    const MountainCarParams *params = env->params;
    const MountainCarState *state = env->state;
    draw(canvas, &(Valley){.left = literal(params->min_position),
                           .right = literal(params->max_position),
                           .goal = literal(params->goal_position),
                           .car = literal(state->position)});
}

void mountain_car_continuous_draw(shmvec_env *env, shmvec_canvas *canvas) {
    const MountainCarContinuousParams *params = env->params;
    const MountainCarContinuousState *state = env->state;
    draw(canvas, &(Valley){.left = numbers_load(&params->min_position, 0),
                           .right = numbers_load(&params->max_position, 0),
                           .goal = numbers_load(&params->goal_position, 0),
                           .car = numbers_load(&state->position, 0)});
}
