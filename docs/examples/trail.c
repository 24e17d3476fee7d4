/* A dot that walks left or right along a line, and leaves a trail in its frames. */
#include <shmvec/kernel.h>

enum { PLACES = 16, CELL = 20 };

typedef struct {
    int64_t place;
} State;

typedef struct {
    int32_t right;
} Action;

typedef struct {
    bool visited[PLACES];
} Scenery;

static void move_to(shmvec_env *env, int64_t place) {
    *(State *)env->obs = *(State *)env->state = (State){place};
    if (env->scenery) {
        ((Scenery *)env->scenery)->visited[place] = true;
    }
}

static void reset(shmvec_env *env) {
    if (env->scenery) {
        *(Scenery *)env->scenery = (Scenery){0};
    }
    move_to(env, PLACES / 2);
}

static void step(shmvec_env *env) {
    int64_t place = ((State *)env->state)->place;
    place += ((const Action *)env->action)->right ? place < PLACES - 1 : -(place > 0);
    move_to(env, place);
    env->reward = place == PLACES - 1;
    env->terminated = place == 0 || place == PLACES - 1;
}

static void draw(shmvec_env *env, shmvec_canvas *canvas) {
    const Scenery *scenery = env->scenery;
    shmvec_clear(canvas, 0xffffff);
    for (int place = 0; place < PLACES; place++) {
        shmvec_point center = {CELL * (place + 0.5), CELL};
        if (place == ((State *)env->state)->place) {
            shmvec_gfx_aacircle(canvas, 0xcc3333, center, 8);
            shmvec_gfx_filled_circle(canvas, 0xcc3333, center, 8);
        } else if (scenery->visited[place]) {
            shmvec_draw_circle(canvas, 0x999999, center, 3);
        }
    }
}

// clang-format off
SHMVEC_KERNEL(
    .state = SHMVEC_RECORD(State, SHMVEC_FIELD(State, place, .flags = SHMVEC_READ_ONLY)),
    .observation = SHMVEC_RECORD(State, SHMVEC_FIELD(State, place, .n = PLACES)),
    .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, right, .n = 2)),
    .reset = reset,
    .step = step,
    .draw = draw,
    .frame_width = PLACES * CELL,
    .frame_height = 2 * CELL,
    .render_fps = 10,
    .scenery_size = sizeof(Scenery));
// clang-format on
