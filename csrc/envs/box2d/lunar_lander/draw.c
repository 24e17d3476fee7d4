#include "draw.h"

#include "envs/box2d/body_outline.h"
#include "exhaust.h"
#include "rig.h"

#define SCALE LANDER_SCALE
enum { SKY = 0x000000, MOON = 0xffffff, HULL = 0x8066e6, TRIM = 0x4d4d80, FLAG = 0xcccc00 };

static void clear_rows(shmvec_canvas canvas, shmvec_color color, int32_t first, int32_t end) {
    canvas.pixels += first * canvas.stride;
    canvas.height = end - first;
    shmvec_clear(&canvas, color);
}

/* The sky is a strip over each edge of the terrain. Above the highest peak they make whole rows. */
static void draw_moon_and_sky(const shmvec_canvas *canvas, const LanderState *state) {
    double peak = 0;
    for (int i = 0; i < LANDER_CHUNKS; i++) {
        peak = fmax(peak, state->terrain_y[i] * SCALE);
    }
    int32_t open_sky = (int32_t)fmin(peak + 2, canvas->height);
    clear_rows(*canvas, SKY, open_sky, canvas->height);
    clear_rows(*canvas, MOON, 0, open_sky);
    for (int i = 1; i < LANDER_CHUNKS; i++) {
        double left = lander_chunk_x(i - 1) * SCALE, right = lander_chunk_x(i) * SCALE;
        const shmvec_point strip[] = {{left, state->terrain_y[i - 1] * SCALE},
                                      {right, state->terrain_y[i] * SCALE},
                                      {right, open_sky},
                                      {left, open_sky}};
        smooth_polygon(canvas, SKY, strip, 4);
    }
}

/* Gymnasium draws the flags again after every object, which makes their soft edges ever harder. */
static void draw_flags(const shmvec_canvas *canvas, const LanderState *state) {
    double foot = state->helipad_y * SCALE, top = foot + 50;
    for (int side = 0; side < 2; side++) {
        double x = (side ? state->helipad_x2 : state->helipad_x1) * SCALE;
        shmvec_draw_line(canvas, MOON, (shmvec_point){x, foot}, (shmvec_point){x, top}, 1);
        smooth_polygon(canvas, FLAG, (shmvec_point[]){{x, top}, {x, top - 10}, {x + 25, top - 5}},
                       3);
    }
}

static void draw_particle(const shmvec_canvas *canvas, const LanderParticle *particle) {
    uint32_t red = (uint32_t)(fmax(0.2, 0.15 + particle->glow) * 255);
    uint32_t pale = (uint32_t)(fmax(0.2, 0.5 * particle->glow) * 255);
    shmvec_draw_circle(canvas, SHMVEC_RGB(red, pale, pale), pixel_of(particle->disc.center, SCALE),
                       LANDER_PARTICLE_RADIUS * SCALE);
}

void lunar_lander_draw(shmvec_env *env, shmvec_canvas *canvas) {
    const LanderState *state = env->state;
    LanderExhaust *exhaust = env->scenery;
    shmvec_flip(canvas);
    draw_moon_and_sky(canvas, state);

    lander_age_exhaust(env);
    for (uint32_t i = 0; i < exhaust->count; i++) {
        draw_particle(canvas, lander_particle(exhaust, i));
        draw_flags(canvas, state);
    }
    for (int b = 0; b < LANDER_BODIES; b++) {
        shmvec_point corners[PHYS_MAX_VERTICES] = {0};
        int count = outline_of(corners, &lander_rig.parts[b].shape, state->bodies[b].pose, SCALE);
        smooth_polygon(canvas, HULL, corners, count);
        shmvec_draw_aalines(canvas, TRIM, true, corners, count);
        draw_flags(canvas, state);
    }
}
