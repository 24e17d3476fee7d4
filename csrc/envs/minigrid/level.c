#include "level.h"

#include "observation.h"
#include "pictures.h"

#include <stdlib.h>

#define STATE(member, ...) SHMVEC_FIELD(mg_state, member, .flags = SHMVEC_HIDDEN, __VA_ARGS__)
const shmvec_field mg_state_fields[MG_STATE_FIELDS] = {
    STATE(origin),   STATE(spots),    STATE(step_count),
    STATE(agent.x),  STATE(agent.y),  STATE(mission),
    STATE(carrying), STATE(pos_form), STATE(agent_dir, .value = -1),
};

/* The pages of a tile take memory only once it is painted. */
static bool make_room(mg_tiles *tiles, int32_t size) {
    tiles->size = size;
    tiles->pixels = malloc((size_t)(MG_TILES * size * size * 3) + 1);
    return tiles->pixels;
}

/* Python links `missions`, which has one on each line, and `fingerprint`. */
void mg_open(shmvec_opening *opening) {
    const mg_params *params = opening->params;
    const shmvec_link *missions = shmvec_find_link(opening, "missions");
    const shmvec_link *fingerprint = shmvec_find_link(opening, "fingerprint");
    mg_workspace *workspace = opening->workspace = calloc(1, sizeof *workspace);
    if (!missions || !fingerprint || !workspace ||
        !make_room(&workspace->for_frames, params->tile_size) ||
        !make_room(&workspace->for_images, params->image_tile_size)) {
        shmvec_refuse(opening, "The kernel lacks its links, or memory for its tiles.");
        return;
    }
    workspace->missions = missions->address;
    opening->fingerprint = fingerprint->address;

    shmvec_kernel *kernel = opening->kernel;
    const shmvec_field cells = {.member = "cells", .type = SHMVEC_UINT8, .flags = SHMVEC_HIDDEN};
    shmvec_add_array(opening, &kernel->state, cells, (uint32_t)mg_cell_count(params));
    mg_declare_observation(opening, workspace->missions);
    kernel->step_ns += kernel->observation.size / 16;
    kernel->block_size = 1 + (SHMVEC_MAX_BLOCK - 1) * 256 / (256 + kernel->observation.size / 8);
    const int32_t view = params->agent_view_size;
    kernel->frame_width =
        (uint32_t)((params->agent_pov ? view : params->width) * params->tile_size);
    kernel->frame_height =
        (uint32_t)((params->agent_pov ? view : params->height) * params->tile_size);
}

void mg_close(void *workspace) {
    free(((mg_workspace *)workspace)->for_frames.pixels);
    free(((mg_workspace *)workspace)->for_images.pixels);
    free(workspace);
}

void mg_reset(shmvec_env *env, void (*generate)(shmvec_env *)) {
    const mg_params *params = env->params;
    mg_state *state = env->state;
    *state = (mg_state){.agent = {-1, -1}, .carrying = MG_EMPTY};
    memcpy(state->origin, env->rng, sizeof state->origin);
    memset(state->cells, MG_OUTSIDE, (size_t)mg_cell_count(params));
    for (int y = 0; y < params->height; y++) {
        memset(mg_at(env, (mg_point){0, y}), MG_EMPTY, (size_t)params->width);
    }
    if (!mg_failed(env)) {
        generate(env);
    }
    if (!mg_inside(params, state->agent) || mg_kind_of(*mg_at(env, state->agent)) >= MG_KEY) {
        mg_give_up(env, "the agent would start on an object");
    }
    if (mg_failed(env)) {
        state->agent_dir = -1;
        return;
    }
    mg_observe_mission(env);
    mg_observe_grid(env);
}

static bool has_level(shmvec_env *env) {
    if (mg_state_of(env)->agent_dir < 0) {
        shmvec_fail(env, "its last reset failed. Reset it again.");
        return false;
    }
    return true;
}

bool mg_can_step(shmvec_env *env) {
    if (!has_level(env)) {
        return false;
    }
    if (*mg_at(env, mg_front(env)) == MG_OUTSIDE) {
        shmvec_fail(env, "the agent faces the edge of the grid. Reset it when its episode ends.");
        return false;
    }
    return true;
}

void mg_win(shmvec_env *env) {
    const double max_steps = (double)((const mg_params *)env->params)->max_steps;
    env->reward = 1 - 0.9 * ((double)mg_state_of(env)->step_count / max_steps);
    env->reward_kind = SHMVEC_PY_FLOAT;
    env->terminated = true;
}

void mg_lose(shmvec_env *env, int reward) {
    env->reward = reward;
    env->reward_kind = SHMVEC_PY_INT;
    env->terminated = true;
}

static mg_cell toggled(mg_cell cell, mg_cell carrying) {
    const mg_cell color = (mg_cell)mg_color_of(cell);
    switch (mg_kind_of(cell)) {
    case MG_LOCKED_DOOR:
        return (carrying & ~MG_PRIZE) == MG_KEY + color ? MG_OPEN_DOOR + color : cell;
    case MG_CLOSED_DOOR:
        return MG_OPEN_DOOR + color;
    case MG_OPEN_DOOR:
        return MG_CLOSED_DOOR + color;
    case MG_BOX:
        return MG_EMPTY;
    case MG_BOXED_KEY:
        return MG_KEY + color;
    default:
        return cell;
    }
}

/* Says whether anything changed. */
static bool handle(mg_state *state, int action, mg_cell *ahead) {
    const mg_cell cell = *ahead, held = state->carrying;
    const bool portable = mg_kind_of(cell) >= MG_KEY && mg_kind_of(cell) <= MG_BOXED_KEY;
    if (((action == MG_PICKUP) & portable & (held == MG_EMPTY)) |
        ((action == MG_DROP) & (cell == MG_EMPTY) & (held != MG_EMPTY))) {
        *ahead = held;
        state->carrying = cell;
    } else if ((action == MG_TOGGLE) & (cell != MG_EMPTY) & (cell != MG_GREY_WALL)) {
        *ahead = toggled(cell, held);
    }
    return *ahead != cell;
}

/* Actions are hard to predict, so what is common has no branch on them. */
void mg_act(shmvec_env *env, int action, bool stirred) {
    mg_state *state = env->state;
    mg_cell *ahead = mg_at(env, mg_front(env));
    const int kind = mg_kind_of(*ahead);
    const bool moves = (action == MG_FORWARD) & (kind < MG_KEY);
    const int turn = (action == MG_RIGHT) - (action == MG_LEFT);
    state->agent = mg_toward(state->agent, state->agent_dir, moves);
    state->pos_form = moves ? MG_NUMPY_TUPLE : state->pos_form;
    state->agent_dir = (int16_t)((state->agent_dir + turn) & 3);
    state->step_count++;

    env->reward_kind = SHMVEC_PY_INT;
    env->terminated = moves & (kind == MG_LAVA);
    env->truncated = state->step_count >= ((const mg_params *)env->params)->max_steps;
    if (moves & (kind == MG_GOAL)) {
        mg_win(env);
    }
    /* After a worker's death, the runtime may have put an older observation beside a new level. */
    if (state->step_count == 1) {
        mg_observe_mission(env);
        stirred = true;
    }
    if (handle(state, action, ahead) | moves | (turn != 0) | stirred) {
        mg_observe_grid(env);
    }
}

bool mg_step(shmvec_env *env) {
    const bool can = mg_can_step(env);
    if (can) {
        mg_act(env, mg_action_of(env), false);
    }
    return can;
}

void mg_step_to_goal(shmvec_env *env) {
    mg_step(env);
}

void mg_step_to_prize(shmvec_env *env) {
    if (mg_step(env) && mg_state_of(env)->carrying & MG_PRIZE && mg_action_of(env) == MG_PICKUP) {
        mg_win(env);
    }
}

void mg_step_to_spot(shmvec_env *env) {
    if (mg_step(env)) {
        const mg_point agent = mg_state_of(env)->agent, target = mg_spot(env, 0);
        const int action = mg_action_of(env);
        env->terminated |= action == MG_TOGGLE || action == MG_DONE;
        if (action == MG_DONE && abs(agent.x - target.x) + abs(agent.y - target.y) == 1) {
            mg_win(env);
        }
    }
}

void mg_draw(shmvec_env *env, shmvec_canvas *canvas) {
    const bool pov = ((const mg_params *)env->params)->agent_pov;
    if (has_level(env)) {
        mg_tiles *tiles = &((mg_workspace *)env->workspace)->for_frames;
        (pov ? mg_picture_view : mg_picture_map)(env, tiles, canvas->pixels);
    }
}
