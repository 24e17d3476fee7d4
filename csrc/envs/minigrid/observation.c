#include "observation.h"

#include "pictures.h"
#include "view.h"

/* MiniGrid's numbers for a cell: its type, its colour and, for a door, its state. */
enum { TYPES = 11, DOOR_STATES = 3, ONE_HOT = TYPES + MG_COLORS + DOOR_STATES, AGENT_TYPE = 10 };
enum { LETTERS = 26 + 2 }; /* a to z, the space and the comma */

// clang-format off
#define CODE(cell, ...) [cell] = {__VA_ARGS__}, [MG_PRIZE + cell] = {__VA_ARGS__}
#define BY_COLOR(kind, type, state)                                                                \
    CODE(kind + MG_RED, type, 0, state),                                                           \
    CODE(kind + MG_GREEN, type, 1, state),                                                         \
    CODE(kind + MG_BLUE, type, 2, state),                                                          \
    CODE(kind + MG_PURPLE, type, 3, state),                                                        \
    CODE(kind + MG_YELLOW, type, 4, state),                                                        \
    CODE(kind + MG_GREY, type, 5, state)
static const uint8_t CODES[256][4] = {
    CODE(MG_EMPTY, 1),
    CODE(MG_OUTSIDE, 2, 5),
    BY_COLOR(MG_WALL, 2, 0),
    BY_COLOR(MG_OPEN_DOOR, 4, 0),
    BY_COLOR(MG_CLOSED_DOOR, 4, 1),
    BY_COLOR(MG_LOCKED_DOOR, 4, 2),
    BY_COLOR(MG_KEY, 5, 0),
    BY_COLOR(MG_BALL, 6, 0),
    BY_COLOR(MG_BOX, 7, 0),
    BY_COLOR(MG_GOAL, 8, 0),
    BY_COLOR(MG_LAVA, 9, 0),
    CODE(MG_BOXED_KEY + 0, 7, 5), CODE(MG_BOXED_KEY + 1, 7, 5), CODE(MG_BOXED_KEY + 2, 7, 5),
    CODE(MG_BOXED_KEY + 3, 7, 5), CODE(MG_BOXED_KEY + 4, 7, 5), CODE(MG_BOXED_KEY + 5, 7, 5),
};
// clang-format on

typedef struct shape {
    int32_t outer, inner, depth;
} shape;

static shape image_shape(const mg_params *params) {
    const int32_t view = params->agent_view_size, tile = params->image_tile_size;
    const shape shapes[] = {
        [MG_VIEW] = {view, view, 3},
        [MG_ONE_HOT_VIEW] = {view, view, ONE_HOT},
        [MG_MAP] = {params->width, params->height, 3},
        [MG_VIEW_PIXELS] = {view * tile, view * tile, 3},
        [MG_MAP_PIXELS] = {params->height * tile, params->width * tile, 3},
    };
    return shapes[params->image];
}

static uint32_t image_size(const mg_params *params) {
    const shape of = image_shape(params);
    return (uint32_t)(of.outer * of.inner * of.depth);
}

void mg_declare_observation(shmvec_opening *opening, const char *missions) {
    const mg_params *params = opening->params;
    shmvec_record *record = &opening->kernel->observation;
    shmvec_field *fields = (shmvec_field *)record->fields;
    shmvec_field image = {.member = "image", .type = SHMVEC_UINT8, .high = 255};
    uint32_t size = image_size(params);
    if (params->packing == MG_DICT) {
        fields[0] = (shmvec_field)SHMVEC_FIELD(mg_obs, direction, .n = 4);
        fields[0].flags = params->draws_direction ? SHMVEC_NUMPY_SCALAR : 0;
        fields[1] = (shmvec_field)SHMVEC_FIELD(mg_obs, mission, .text = missions);
        record->count = 2;
        record->size = sizeof(mg_obs);
    }
    if (params->packing == MG_FLAT) {
        size += (uint32_t)params->mission_letters * LETTERS;
    } else {
        memcpy(image.shape, &(shape[]){image_shape(params)}, sizeof(shape));
    }
    shmvec_add_array(opening, record, image, size);
}

static void spell_out(uint8_t *one_hot, const mg_params *params, const char *text, int line) {
    for (; line > 0; line--) {
        text = strchr(text, '\n') + 1;
    }
    memset(one_hot, 0, (size_t)params->mission_letters * LETTERS);
    for (; *text && *text != '\n'; text++, one_hot += LETTERS) {
        one_hot[*text == ' ' ? 26 : *text == ',' ? 27 : *text - 'a'] = 1;
    }
}

void mg_observe_mission(shmvec_env *env) {
    const mg_params *params = env->params;
    const uint16_t mission = mg_state_of(env)->mission;
    if (params->packing == MG_DICT) {
        ((mg_obs *)env->obs)->mission = mission;
    } else if (params->packing == MG_FLAT) {
        const mg_workspace *workspace = env->workspace;
        spell_out((uint8_t *)env->obs + image_size(params), params, workspace->missions, mission);
    }
}

static void encode_view(const shmvec_env *env, uint8_t *restrict image) {
    const mg_params *params = env->params;
    const int count = params->agent_view_size * params->agent_view_size;
    mg_cell view[MG_MAX_VIEW * MG_MAX_VIEW];
    mg_look(params, env->state, view);
    if (params->image == MG_ONE_HOT_VIEW) {
        memset(image, 0, (size_t)count * ONE_HOT);
        for (int i = 0; i < count; i++, image += ONE_HOT) {
            const uint8_t *code = CODES[view[i]];
            image[code[0]] = image[TYPES + code[1]] = image[TYPES + MG_COLORS + code[2]] = 1;
        }
        return;
    }
    /* Four bytes move as one, and the next cell overwrites the fourth. */
#pragma GCC unroll 8
    for (int i = 0; i < count - 1; i++) {
        memcpy(image + 3 * i, CODES[view[i]], 4);
    }
    memcpy(image + 3 * (count - 1), CODES[view[count - 1]], 3);
}

static void encode_map(const shmvec_env *env, uint8_t *restrict image) {
    const mg_params params = *(const mg_params *)env->params;
    const mg_state *state = env->state;
    for (mg_point at = {0, 0}; at.x < params.width; at.x++) {
        for (at.y = 0; at.y < params.height; at.y++) {
            const mg_cell cell = state->cells[mg_index(&params, at)];
            memcpy(image + 3 * (at.x * params.height + at.y), CODES[cell], 3);
        }
    }
    const uint8_t agent[3] = {AGENT_TYPE, 0, (uint8_t)state->agent_dir};
    memcpy(image + 3 * (state->agent.x * params.height + state->agent.y), agent, 3);
}

void mg_observe_grid(shmvec_env *env) {
    const mg_params *params = env->params;
    mg_workspace *workspace = env->workspace;
    uint8_t *image = env->obs;
    if (params->packing == MG_DICT) {
        ((mg_obs *)env->obs)->direction = mg_state_of(env)->agent_dir;
        image += sizeof(mg_obs);
    }
    switch (params->image) {
    case MG_MAP:
        encode_map(env, image);
        break;
    case MG_VIEW_PIXELS:
        mg_picture_view(env, &workspace->for_images, image);
        break;
    case MG_MAP_PIXELS:
        mg_picture_map(env, &workspace->for_images, image);
        break;
    default:
        encode_view(env, image);
    }
}
