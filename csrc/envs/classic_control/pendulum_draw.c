/* Pendulum's rod. The arrow is an image file, so shmvec/kernels/pictures/pendulum.py adds it. */
#include "pendulum.h"

#include "figures.h"

enum { ROD = 0xcc4d4d };

void pendulum_draw(shmvec_env *env, shmvec_canvas *canvas) {
    const PendulumState *state = env->state;
    double length = canvas->width / 4.4, half_width = 0.2 * length / 2;
    shmvec_point pivot = {canvas->width / 2, canvas->width / 2};
    shmvec_turn turn = shmvec_turn_by(state->theta + M_PI / 2);
    begin_frame(canvas);

    solid_rod(canvas, ROD, pivot, length, half_width, turn);
    solid_circle(canvas, ROD, pivot, half_width);
    solid_circle(canvas, ROD, shifted(shmvec_rotate((shmvec_point){length, 0}, turn), pivot),
                 half_width);
}
