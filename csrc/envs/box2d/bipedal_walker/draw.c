/* BipedalWalker's frame. Gymnasium draws on a surface that grows as the view scrolls, and shows its
 * right end. Lines are clipped to that surface, not to the view, and the canvas does the same. */
#include "draw.h"

#include "envs/box2d/body_outline.h"
#include "rig.h"
#include "state.h"

#define SCALE WALKER_SCALE
#define STEP WALKER_TERRAIN_STEP
enum { BLACK = 0x000000, WHITE = 0xffffff, SKY = 0xd7d7ff, SOIL = 0x66994c, RAY = 0xff0000 };
enum { BRIGHT_GRASS = 0x4cff4c, DULL_GRASS = 0x4ccc4c, STONE = 0x999999, FLAG = 0xe63300 };

/* The fill and the trim of the hull, and of each leg. */
static const shmvec_color HULL_COLORS[2] = {0x7f33e5, 0x4c4c7f};
static const shmvec_color LEG_COLORS[2][2] = {{0xb26598, 0x7f4c65}, {0x803366, 0x4d1a33}};

static void draw_sky(const shmvec_canvas *canvas, double scroll) {
    double left = scroll * SCALE, right = left + canvas->width;
    if (!(trunc(left) <= canvas->left && right >= canvas->left + canvas->width - 1)) {
        shmvec_clear(canvas, BLACK); /* the sky does not follow a scroll to the left of the start */
    }
    const shmvec_point sky[] = {
        {left, 0}, {right, 0}, {right, canvas->height}, {left, canvas->height}};
    shmvec_draw_polygon(canvas, SKY, sky, 4);
}

/* Clouds pass at half the speed of the ground. */
static void draw_clouds(const shmvec_canvas *canvas, const WalkerState *state) {
    for (int cloud = 0; cloud < WALKER_CLOUDS; cloud++) {
        shmvec_point corners[WALKER_CLOUD_CORNERS];
        double left = INFINITY, right = -INFINITY;
        for (int i = 0; i < WALKER_CLOUD_CORNERS; i++) {
            const double *at = state->landscape.clouds[cloud][i];
            corners[i] = (shmvec_point){at[0] * SCALE + state->scroll * SCALE / 2, at[1] * SCALE};
            left = fmin(left, at[0]);
            right = fmax(right, at[0]);
        }
        if (right >= state->scroll / 2 && left <= state->scroll / 2 + WALKER_WIDTH) {
            smooth_polygon(canvas, WHITE, corners, WALKER_CLOUD_CORNERS);
        }
    }
}

static void draw_soil(const shmvec_canvas *canvas, const WalkerState *state) {
    const double *heights = state->landscape.terrain_y;
    for (int i = 0; i < WALKER_EDGES; i++) {
        double left = i * STEP, right = (i + 1) * STEP;
        if (right >= state->scroll && left <= state->scroll + WALKER_WIDTH) {
            const shmvec_point strip[] = {{left * SCALE, heights[i] * SCALE},
                                          {right * SCALE, heights[i + 1] * SCALE},
                                          {right * SCALE, 0},
                                          {left * SCALE, 0}};
            smooth_polygon(canvas, SOIL, strip, 4);
        }
    }
}

/* One ray a frame sweeps out and back, once in a hundred frames. */
static void draw_lidar(const shmvec_canvas *canvas, WalkerState *state) {
    int frame = (int)(((uint32_t)state->lidar_render + 1) % 100);
    state->lidar_render = frame;
    if (frame < 2 * WALKER_RAYS) {
        phys_vec origin = state->bodies[WALKER_HULL].pose.origin;
        const double *end =
            state->lidar_ends[frame < WALKER_RAYS ? frame : 2 * WALKER_RAYS - 1 - frame];
        shmvec_draw_line(canvas, RAY, (shmvec_point){origin.x * SCALE, origin.y * SCALE},
                         (shmvec_point){end[0] * SCALE, end[1] * SCALE}, 1);
    }
}

static void draw_solid(const shmvec_canvas *canvas, const shmvec_color colors[2],
                       const phys_polygon *shape, phys_pose pose) {
    shmvec_point corners[PHYS_MAX_VERTICES + 1] = {0};
    int count = outline_of(corners, shape, pose, SCALE);
    smooth_polygon(canvas, colors[0], corners, count);
    corners[count++] = corners[0];
    shmvec_draw_lines(canvas, colors[1], true, corners, count, 1);
    shmvec_gfx_aapolygon(canvas, colors[1], corners, count);
}

static bool in_view(const shmvec_canvas *canvas, double left, double right) {
    const double margin = 3; /* pixels */
    return right * SCALE > canvas->left - margin &&
           left * SCALE < canvas->left + canvas->width + margin;
}

static void draw_surface(const shmvec_canvas *canvas, const WalkerLandscape *landscape) {
    for (int i = WALKER_EDGES - 1; i >= 0; i--) {
        if (in_view(canvas, i * STEP, (i + 1) * STEP)) {
            phys_vec from = phys_vec_of(i * STEP, landscape->terrain_y[i]);
            phys_vec to = phys_vec_of((i + 1) * STEP, landscape->terrain_y[i + 1]);
            shmvec_draw_aaline(canvas, i % 2 ? DULL_GRASS : BRIGHT_GRASS, pixel_of(from, SCALE),
                               pixel_of(to, SCALE));
        }
    }
    for (int i = landscape->obstacle_count - 1; i >= 0; i--) {
        const phys_polygon *block = &landscape->obstacles[i];
        phys_box box = phys_fat_box(block, PHYS_IDENTITY);
        if (in_view(canvas, box.low.x, box.high.x)) {
            draw_solid(canvas, (shmvec_color[]){WHITE, STONE}, block, PHYS_IDENTITY);
        }
    }
}

static void draw_flag(const shmvec_canvas *canvas) {
    double x = STEP * 3 * SCALE, foot = WALKER_TERRAIN_HEIGHT * SCALE, top = foot + 50;
    const shmvec_point cloth[] = {{x, top}, {x, top - 10}, {x + 25, top - 5}};
    shmvec_draw_aaline(canvas, BLACK, (shmvec_point){x, foot}, (shmvec_point){x, top});
    shmvec_draw_polygon(canvas, FLAG, cloth, 3);
    shmvec_draw_lines(canvas, BLACK, true, cloth, 3, 1);
}

void bipedal_walker_draw(shmvec_env *env, shmvec_canvas *canvas) {
    WalkerState *state = env->state;
    double surface = canvas->width + fmax(0, state->scroll) * SCALE;
    canvas->left = (int32_t)fmin(surface, SHMVEC_MAX_COORDINATE) - canvas->width;
    shmvec_flip(canvas);

    draw_sky(canvas, state->scroll);
    draw_clouds(canvas, state);
    draw_soil(canvas, state);
    draw_lidar(canvas, state);
    draw_surface(canvas, &state->landscape);
    for (int b = WALKER_HULL + 1; b < WALKER_BODIES; b++) {
        draw_solid(canvas, LEG_COLORS[(b - 1) / 2], &walker_rig.parts[b].shape,
                   state->bodies[b].pose);
    }
    draw_solid(canvas, HULL_COLORS, &walker_rig.parts[WALKER_HULL].shape,
               state->bodies[WALKER_HULL].pose);
    draw_flag(canvas);
}
