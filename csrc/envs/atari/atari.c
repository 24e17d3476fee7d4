/* Every Atari game: ale-py's AtariEnv, on the emulator of the installed ale-py. */
#include "emulator.h"
#include "numerics/angles.h"
#include "rescue.h"

#include <shmvec/palette.h>
#include <stdlib.h>

enum { RAM_SIZE = 128, MOST_ACTIONS = 18, UNSET = -1 };
enum observed { RGB, GRAYSCALE, RAM };

typedef struct Params {
    int64_t fewest_frames, too_many_frames; /* of a step; the second is 0 unless it is drawn */
    int64_t mode, difficulty;
    double continuous_action_threshold;
    /* The emulator's action for each choice, or for each position of the stick and the button. */
    int32_t actions[MOST_ACTIONS];
    int32_t action_count; /* 0 for continuous actions */
    uint32_t height, width;
    uint8_t observed; /* enum observed */
    uint8_t rgb[256 * 3], gray[256];
} Params;

/* The next reset loads the game, unless it is running. */
enum phase { UNSEEDED, SEEDED, RUNNING };

/* The emulator's image follows. */
typedef struct State {
    int64_t lives, episode_frame_number, frame_number;
    uint32_t emulator_seed;
    uint8_t phase; /* enum phase */
    bool is_over, is_truncated;
} State;

typedef struct Info {
    int64_t lives, episode_frame_number, frame_number;
} Info;

typedef struct Workspace {
    emulator emulator;
    uint32_t image, screen, ram; /* offsets in the state */
} Workspace;

static emulator_image *image_of(const shmvec_env *env) {
    return SHMVEC_AT(emulator_image, env->state, ((const Workspace *)env->workspace)->image);
}

static void observe(shmvec_env *env) {
    const Params *params = env->params;
    const Workspace *work = env->workspace;
    const uint8_t *screen = SHMVEC_AT(uint8_t, env->state, work->screen);
    const size_t pixels = params->height * params->width;
    if (params->observed == RGB) {
        shmvec_look_up_triples(env->obs, screen, pixels, params->rgb);
    } else if (params->observed == GRAYSCALE) {
        shmvec_look_up(env->obs, screen, pixels, params->gray);
    } else if (params->observed == RAM) {
        memcpy(env->obs, SHMVEC_AT(uint8_t, env->state, work->ram), RAM_SIZE);
    }
}

static void finish(shmvec_env *env) {
    const emulator *own = env->workspace;
    void *interface = image_of(env)->handles.interface;
    State *state = env->state;
    state->lives = own->ale.lives(interface);
    state->episode_frame_number = own->ale.episode_frame(interface);
    state->frame_number = own->ale.frame(interface);
    state->is_over = own->ale.is_over(interface, false);
    state->is_truncated = own->ale.is_truncated(interface);
    emulator_leave(own, image_of(env));
    *(Info *)env->info = (Info){state->lives, state->episode_frame_number, state->frame_number};
    if (env->obs) {
        observe(env);
    }
}

static void start_game(shmvec_env *env) {
    const Params *params = env->params;
    const emulator *own = env->workspace;
    emulator_image *image = image_of(env);
    State *state = env->state;
    if (state->phase == UNSEEDED) {
        shmvec_rng copy = *env->rng;
        state->emulator_seed = (uint32_t)shmvec_next64(&copy);
    }
    if (state->phase == RUNNING) {
        emulator_enter(own, image);
    } else {
        emulator_load(own, image, state->emulator_seed);
        if (params->mode != UNSET) {
            own->ale.set_mode(image->handles.interface, (unsigned)params->mode);
        }
        if (params->difficulty != UNSET) {
            own->ale.set_difficulty(image->handles.interface, (unsigned)params->difficulty);
        }
        state->phase = RUNNING;
    }
    own->ale.reset(image->handles.interface);
    finish(env);
}

static int lean_of(float along, float threshold) {
    return (along > threshold) - (along < -threshold);
}

/* The action is a radius, an angle and the button. NumPy compares them in float32. */
static int stick_position(const float *action, float threshold) {
    const int across = lean_of(action[0] * numpy_cosf(action[1]), threshold);
    const int up = lean_of(action[0] * numpy_sinf(action[1]), threshold);
    return ((across + 1) * 3 + up + 1) * 2 + (action[2] > threshold);
}

static void play(shmvec_env *env) {
    const Params *params = env->params;
    const emulator *own = env->workspace;
    const State *state = env->state;
    emulator_image *image = image_of(env);
    const int64_t frames =
        params->too_many_frames
            ? shmvec_integers(env->rng, params->fewest_frames, params->too_many_frames)
            : params->fewest_frames;
    const int choice =
        params->action_count
            ? *(const int32_t *)env->action
            : stick_position(env->action, (float)params->continuous_action_threshold);
    const float strength = params->action_count ? 1 : *(const float *)env->action;
    emulator_enter(own, image);
    for (int64_t frame = 0; frame < frames; frame++) {
        env->reward += own->ale.act(image->handles.interface, params->actions[choice], strength);
    }
    finish(env);
    env->terminated = state->is_over;
    env->truncated = state->is_truncated;
}

/* An emulator that has failed is never run again. */
static void run(void (*work)(shmvec_env *), shmvec_env *env) {
    if (!run_rescued(&((const emulator *)env->workspace)->ale, work, env)) {
        ((State *)env->state)->phase = UNSEEDED;
    }
}

static void reset(shmvec_env *env) {
    run(start_game, env);
}

static void step(shmvec_env *env) {
    if (((const State *)env->state)->phase != RUNNING) {
        shmvec_fail(env, "its emulator has failed before, so it must be reset.");
    } else if (!((const Params *)env->params)->action_count &&
               env->action_kind != SHMVEC_NP_FLOAT32) {
        shmvec_fail(env, "ale-py takes continuous actions only as an array of float32.");
    } else {
        run(play, env);
    }
}

static void draw(shmvec_env *env, shmvec_canvas *canvas) {
    const Params *params = env->params;
    const uint8_t *screen = SHMVEC_AT(uint8_t, env->state, ((Workspace *)env->workspace)->screen);
    for (uint32_t row = 0; row < params->height; row++) {
        shmvec_look_up_triples(canvas->pixels + row * canvas->stride, screen + row * params->width,
                               params->width, params->rgb);
    }
}

static void add_observation(shmvec_opening *opening, const Params *params) {
    const uint32_t height = params->height, width = params->width;
    const uint32_t shapes[][3] = {
        [RGB] = {height, width, 3}, [GRAYSCALE] = {height, width}, [RAM] = {RAM_SIZE}};
    shmvec_field field = {.member = "observation", .type = SHMVEC_UINT8, .high = 255};
    uint32_t count = 1;
    for (int axis = 0; axis < 3 && shapes[params->observed][axis]; axis++) {
        count *= field.shape[axis] = shapes[params->observed][axis];
    }
    shmvec_add_array(opening, &opening->kernel->observation, field, count);
}

static void add_action(shmvec_opening *opening, const Params *params) {
    static const double lows[] = {0, -3.141592653589793, 0}, highs[] = {1, 3.141592653589793, 1};
    shmvec_record *record = &opening->kernel->action;
    if (params->action_count) {
        shmvec_field choice = {.member = "action", .type = SHMVEC_INT32, .n = params->action_count};
        shmvec_add_array(opening, record, choice, 1);
        ((shmvec_field *)record->fields)->is_array = 0;
        record->size = sizeof(int32_t);
    } else {
        shmvec_field stick = {
            .member = "action", .type = SHMVEC_FLOAT32, .lows = lows, .highs = highs};
        shmvec_add_array(opening, record, stick, 3);
        record->size = 3 * sizeof(float);
    }
}

/* Describes bytes within the image as a field of their own. */
static uint32_t add_part(shmvec_record *state, const char *name, uint32_t offset, uint32_t rows,
                         uint32_t columns) {
    ((shmvec_field *)state->fields)[state->count++] = (shmvec_field){
        .member = name,
        .offset = offset,
        .size = rows * (columns ? columns : 1),
        .type = SHMVEC_UINT8,
        .is_array = 1,
        .flags = SHMVEC_HIDDEN,
        .shape = {rows, columns},
    };
    return offset;
}

static void open_game(shmvec_opening *opening) {
    const Params *params = opening->params;
    const shmvec_link *parts = shmvec_find_link(opening, "parts"),
                      *fingerprint = shmvec_find_link(opening, "fingerprint");
    Workspace *work = opening->workspace = calloc(1, sizeof *work);
    if (!work || !parts || !fingerprint) {
        shmvec_refuse(opening, "The Atari kernel lacks memory, or its links to ale-py.");
        return;
    }
    if (!emulator_open(&work->emulator, opening)) {
        return;
    }
    shmvec_kernel *kernel = opening->kernel;
    shmvec_field image = {.member = "image", .type = SHMVEC_UINT64, .flags = SHMVEC_HIDDEN};
    work->image = shmvec_add_array(opening, &kernel->state, image,
                                   (uint32_t)work->emulator.sizes[IN_IMAGE] / sizeof(uint64_t));
    const uint32_t *offsets = parts->address;
    work->screen =
        add_part(&kernel->state, "screen", work->image + offsets[0], params->height, params->width);
    work->ram = add_part(&kernel->state, "ram", work->image + offsets[1], RAM_SIZE, 0);
    kernel->state.size = (kernel->state.size + 63) / 64 * 64;
    add_observation(opening, params);
    add_action(opening, params);
    kernel->frame_width = params->width;
    kernel->frame_height = params->height;
    kernel->step_ns *= params->fewest_frames < 1000 ? (uint32_t)params->fewest_frames : 1000;
    opening->fingerprint = fingerprint->address;
}

static void close_game(void *workspace) {
    emulator_close(workspace);
    free(workspace);
}

#define HIDDEN(Struct, member) SHMVEC_FIELD(Struct, member, .flags = SHMVEC_HIDDEN)

SHMVEC_KERNEL(.params = SHMVEC_RECORD(
                  Params, HIDDEN(Params, fewest_frames), HIDDEN(Params, too_many_frames),
                  HIDDEN(Params, mode), HIDDEN(Params, difficulty), HIDDEN(Params, actions),
                  HIDDEN(Params, action_count), HIDDEN(Params, height), HIDDEN(Params, width),
                  HIDDEN(Params, observed),
                  SHMVEC_FIELD(Params, rgb, .flags = SHMVEC_HIDDEN, .shape = {256, 3}),
                  HIDDEN(Params, gray), SHMVEC_FIELD(Params, continuous_action_threshold)),
              .state = SHMVEC_RECORD(State, HIDDEN(State, lives),
                                     HIDDEN(State, episode_frame_number),
                                     HIDDEN(State, frame_number), HIDDEN(State, emulator_seed),
                                     HIDDEN(State, phase), HIDDEN(State, is_over),
                                     HIDDEN(State, is_truncated)),
              .info = SHMVEC_RECORD(Info, SHMVEC_FIELD(Info, lives),
                                    SHMVEC_FIELD(Info, episode_frame_number),
                                    SHMVEC_FIELD(Info, frame_number)),
              .open = open_game, .close = close_game, .reset = reset, .step = step, .draw = draw,
              .step_ns = 80000, /* of a frame */
              .block_size = 1, .uneven = true);
