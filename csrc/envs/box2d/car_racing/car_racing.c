/* CarRacing: drive over every tile of a random track, seeing only pixels. */
#include "physics/solve.h"
#include "sensors.h"
#include "view.h"

#include <string.h>

enum { BLOCK = 16, VIDEO_WIDTH = 600, VIDEO_HEIGHT = 400 };
enum { COAST, STEER_RIGHT, STEER_LEFT, ACCELERATE, BRAKE, CHOICES };

typedef struct Params {
    bool continuous, domain_randomize, verbose;
    double lap_complete_percent;
    uint8_t glyphs[GLYPHS * GLYPH_WIDTH * GLYPH_HEIGHT]; /* these three make the Font */
    int32_t advances[GLYPHS * (GLYPHS + 1)];
    int32_t text_height;
    CarModel model;
} Params;

typedef struct Options {
    bool randomize;
} Options;

typedef struct State {
    double reward, prev_reward; /* the episode's score now, and after the last step */
    double t;
    int32_t tile_visited_count;
    bool new_lap, has_own_colors;
    double road_color[3], bg_color[3], grass_color[3];
    double tile_color[3]; /* road_color, as it was when the track was laid */
    Car car;
    Ranks ranks;
    Track track;
} State;

typedef union Action {
    double controls[3]; /* steering to the right, gas and brake */
    int32_t choice;
} Action;

typedef struct Observation {
    uint8_t pixels[OBSERVATION_SIDE * OBSERVATION_SIDE * 3];
} Observation;

typedef struct Info {
    bool lap_finished;
} Info;

static void configure(shmvec_setup *setup) {
    Params *params = setup->params;
    params->model = car_model();
    if (!params->continuous) {
        setup->action[0] = (shmvec_field)SHMVEC_FIELD(Action, choice, .n = CHOICES);
    }
}

static void compose(const shmvec_env *env, bool shows_skids, Scene *scene) {
    const Params *params = env->params;
    const State *state = env->state;
    view_compose(&(View){.track = &state->track,
                         .car = &state->car,
                         .model = &params->model,
                         .palette = {state->tile_color, state->bg_color, state->grass_color},
                         .font = {params->glyphs, params->advances, params->text_height},
                         .time = state->t,
                         .score = state->reward,
                         .shows_skids = shows_skids},
                 scene);
}

/* The part of a step before the bodies move. The tyres act on what the sensors read a step ago. */
static phys_world prepare(const shmvec_env *env) {
    const Params *params = env->params;
    State *state = env->state;
    car_drive(&state->car, &params->model);

    Visits visits = sensors_read(&state->track, &state->car, &params->model, &state->ranks);
    double tiles = state->track.length;
    if (visits.start_place > 0 &&
        (state->tile_visited_count + visits.start_place) / tiles > params->lap_complete_percent) {
        state->new_lap = true;
    }
    state->tile_visited_count += visits.count;
    for (int i = 0; i < visits.count; i++) {
        state->reward += 1000.0 / tiles;
    }
    state->t += CAR_DT;
    return (phys_world){.bodies = state->car.bodies, .joints = state->car.joints};
}

static bool observe(shmvec_env *env, const phys_world *world) {
    if (world->fault) {
        shmvec_fail(env, "%s", phys_fault_text(world->fault));
        return false;
    }
    const State *state = env->state;
    if (state->track.length == 0) {
        shmvec_fail(env, "there is no track yet; reset the env before it steps");
        return false;
    }
    if (memcmp(state->tile_color, state->road_color, sizeof state->tile_color) != 0) {
        shmvec_fail(env, "road_color was set during an episode; reset the env before it steps");
        return false;
    }
    Scene scene;
    compose(env, false, &scene);
    scene_observe(&scene, ((Observation *)env->obs)->pixels);
    return true;
}

static void randomize_colors(State *state, shmvec_rng *rng) {
    for (int i = 0; i < 3; i++) {
        state->road_color[i] = shmvec_uniform(rng, 0, 210);
    }
    for (int i = 0; i < 3; i++) {
        state->grass_color[i] = state->bg_color[i] = shmvec_uniform(rng, 0, 210);
    }
    state->grass_color[shmvec_integers(rng, 0, 3)] += 20;
    state->has_own_colors = true;
}

static void reset(shmvec_env *env) {
    const Params *params = env->params;
    State *state = env->state;
    if (params->domain_randomize && ((const Options *)env->options)->randomize) {
        randomize_colors(state, env->rng);
    } else if (params->domain_randomize && !state->has_own_colors) {
        /* Gymnasium's constructor draws these, unseeded. They must not use up the env's draws. */
        shmvec_rng other = *env->rng;
        other.state_high = ~other.state_high;
        randomize_colors(state, &other);
    }
    if (!track_generate(&state->track, env->rng)) {
        shmvec_fail(env, "the new track has %d tiles, and the kernel holds 4 to %d",
                    state->track.length, MAX_TILES);
        state->track.length = 0;
        return;
    }
    memcpy(state->tile_color, state->road_color, sizeof state->tile_color);
    const Station *start = &state->track.stations[0];
    car_place(&state->car, &params->model, start->x, start->y, start->heading);
    sensors_rank(&state->ranks, state->track.length);
    state->reward = state->prev_reward = state->t = 0;
    state->tile_visited_count = 0;
    state->new_lap = false;

    phys_world world = prepare(env);
    phys_solve(&params->model.rig, &world, 1);
    observe(env, &world);
    env->omitted_info = 1;
}

static void control(const shmvec_env *env) {
    const Action *action = env->action;
    Car *car = &((State *)env->state)->car;
    if (((const Params *)env->params)->continuous) {
        car_control(car, -action->controls[0], action->controls[1], action->controls[2]);
    } else {
        int32_t choice = action->choice;
        car_control(car, 0.6 * ((choice == STEER_LEFT) - (choice == STEER_RIGHT)),
                    0.2 * (choice == ACCELERATE), 0.8 * (choice == BRAKE));
    }
}

static void score(shmvec_env *env) {
    State *state = env->state;
    state->reward -= 0.1;
    env->reward = state->reward - state->prev_reward;
    state->prev_reward = state->reward;

    phys_vec position = state->car.bodies[HULL].pose.origin;
    bool left_field = fabs(position.x) > PLAYFIELD || fabs(position.y) > PLAYFIELD;
    if (left_field) {
        env->reward = -100;
        env->reward_kind = SHMVEC_PY_INT;
    }
    env->terminated =
        left_field || state->new_lap || state->tile_visited_count == state->track.length;
    ((Info *)env->info)->lap_finished = !left_field;
    env->omitted_info = !env->terminated;
}

static void step_block(const shmvec_block *block) {
    phys_world worlds[BLOCK];
    int count = 0;
    for (int32_t i = 0; i < block->count; i++) {
        if (!block->skip[i]) {
            shmvec_env env = shmvec_env_at(block, i);
            control(&env);
            worlds[count++] = prepare(&env);
        }
    }
    phys_solve(&((const Params *)block->params)->model.rig, worlds, count);

    const phys_world *world = worlds;
    for (int32_t i = 0; i < block->count; i++) {
        shmvec_env env = shmvec_env_at(block, i);
        if (!block->skip[i] && observe(&env, world++)) { /* it shows the score before the cost */
            score(&env);
        }
        shmvec_store_results(block, i, &env);
    }
}

static void draw(shmvec_env *env, shmvec_canvas *canvas) {
    Scene scene;
    compose(env, canvas->width != OBSERVATION_SIDE, &scene);
    scene_render(&scene, canvas);
}

static const double ROAD_GREY[] = {102, 102, 102};
static const double FIELD_GREEN[] = {102, 204, 102};
static const double GRASS_GREEN[] = {102, 230, 102};
static const double LOWS[] = {-1, 0, 0};
static const double HIGHS[] = {1, 1, 1};

// clang-format off
SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params,
        SHMVEC_FIELD(Params, continuous, .value = true, .flags = SHMVEC_READ_ONLY),
        SHMVEC_FIELD(Params, domain_randomize),
        SHMVEC_FIELD(Params, verbose),
        SHMVEC_FIELD(Params, lap_complete_percent, .value = 0.95),
        SHMVEC_FIELD(Params, glyphs, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(Params, advances, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(Params, text_height, .flags = SHMVEC_HIDDEN)),
    .options = SHMVEC_RECORD(Options, SHMVEC_FIELD(Options, randomize, .value = true)),
    .state = SHMVEC_RECORD(State,
        SHMVEC_FIELD(State, reward, .flags = SHMVEC_READ_ONLY),
        SHMVEC_FIELD(State, prev_reward, .flags = SHMVEC_READ_ONLY),
        SHMVEC_FIELD(State, t, .flags = SHMVEC_READ_ONLY),
        SHMVEC_FIELD(State, tile_visited_count, .flags = SHMVEC_READ_ONLY),
        SHMVEC_FIELD(State, new_lap, .flags = SHMVEC_READ_ONLY),
        SHMVEC_FIELD(State, track.length, .name = "track_length", .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, track.numbers, .name = "stations", .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, has_own_colors, .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, road_color, .name = "road_rgb", .values = ROAD_GREY,
                     .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, bg_color, .name = "bg_rgb", .values = FIELD_GREEN,
                     .flags = SHMVEC_HIDDEN),
        SHMVEC_FIELD(State, grass_color, .name = "grass_rgb", .values = GRASS_GREEN,
                     .flags = SHMVEC_HIDDEN)),
    .observation = SHMVEC_RECORD(Observation,
        SHMVEC_FIELD(Observation, pixels, .shape = {OBSERVATION_SIDE, OBSERVATION_SIDE, 3},
                     .high = 255)),
    .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, controls, .lows = LOWS, .highs = HIGHS)),
    .info = SHMVEC_RECORD(Info, SHMVEC_FIELD(Info, lap_finished)),
    .configure = configure,
    .reset = reset,
    .step_block = step_block,
    .step_ns = 150000,
    .block_size = BLOCK,
    .draw = draw,
    .frame_width = VIDEO_WIDTH,
    .frame_height = VIDEO_HEIGHT,
    .render_fps = 50);
// clang-format on
