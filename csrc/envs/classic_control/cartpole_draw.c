/* CartPole's frame. */
#include "cartpole.h"

#include "figures.h"

enum { POLE = 0xca9865, AXLE = 0x8184cb };

void cartpole_draw(shmvec_env *env, shmvec_canvas *canvas) {
    const CartPoleParams *params = env->params;
    const CartPoleState *state = env->state;
    const double track = 100, axle_lift = 7.5, half_pole = 5; /* pixels */
    double scale = canvas->width / (params->x_threshold * 2);
    double x = state->x * scale + canvas->width / 2.0;
    begin_frame(canvas);

    const shmvec_point cart[] = {
        {x - 25, track - 15}, {x - 25, track + 15}, {x + 25, track + 15}, {x + 25, track - 15}};
    solid_polygon(canvas, BLACK, cart, 4);

    shmvec_point pole[4], tip = {half_pole, scale * (2 * params->length) - half_pole};
    turn_rectangle(pole, (shmvec_point){-half_pole, -half_pole}, tip,
                   shmvec_turn_by(-state->theta));
    for (int i = 0; i < 4; i++) {
        pole[i] = (shmvec_point){pole[i].x + x, pole[i].y + track + axle_lift};
    }
    solid_polygon(canvas, POLE, pole, 4);
    solid_circle(canvas, AXLE, (shmvec_point){x, track + axle_lift}, half_pole);

    shmvec_draw_line(canvas, BLACK, (shmvec_point){0, track}, (shmvec_point){canvas->width, track},
                     1);
}
