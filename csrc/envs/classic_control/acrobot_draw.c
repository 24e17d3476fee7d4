/* Acrobot's frame. */
#include "acrobot.h"

#include "figures.h"
#include "numerics/angles.h"

enum { LINK = 0x00cccc, JOINT = 0xcccc00 };

typedef struct {
    shmvec_point elbow; /* pixels from the shoulder */
    double headings[2];
} Arm;

static Arm arm_of(const AcrobotState *state, double length, double scale) {
    if (state->is_float32) {
        float first = (float)state->theta1, second = (float)state->theta2;
        return (Arm){{(float)length * numpy_sinf(first) * (float)scale,
                      (float)-length * numpy_cosf(first) * (float)scale},
                     {first - (float)M_PI_2, first + second - (float)M_PI_2}};
    }
    return (Arm){{length * sin(state->theta1) * scale, -length * cos(state->theta1) * scale},
                 {state->theta1 - M_PI_2, state->theta1 + state->theta2 - M_PI_2}};
}

void acrobot_draw(shmvec_env *env, shmvec_canvas *canvas) {
    const AcrobotParams *params = env->params;
    const double lengths[] = {params->link_length_1, params->link_length_2};
    double scale = canvas->width / ((lengths[0] + lengths[1] + 0.2) * 2);
    shmvec_point shoulder = {canvas->width / 2.0, canvas->width / 2.0};
    Arm arm = arm_of(env->state, lengths[0], scale);
    begin_frame(canvas);

    shmvec_draw_line(canvas, BLACK, shifted((shmvec_point){-2.2 * scale, scale}, shoulder),
                     shifted((shmvec_point){2.2 * scale, scale}, shoulder), 1);
    for (int link = 0; link < 2; link++) {
        shmvec_point joint = link ? shifted(arm.elbow, shoulder) : shoulder;
        solid_rod(canvas, LINK, joint, lengths[link] * scale, 0.1 * scale,
                  shmvec_turn_by(arm.headings[link]));
        solid_circle(canvas, JOINT, joint, 0.1 * scale);
    }
}
