/* What makes a kernel of a level's generator and rules. */
#ifndef SHMVEC_MINIGRID_LEVEL_H
#define SHMVEC_MINIGRID_LEVEL_H

#include "building.h"

typedef struct mg_choice {
    int32_t action;
} mg_choice;

static inline int mg_action_of(const shmvec_env *env) {
    return ((const mg_choice *)env->action)->action;
}

/* Starts an episode. `generate` is given an empty grid. */
void mg_reset(shmvec_env *env, void (*generate)(shmvec_env *));

/* Fails the env if it cannot be stepped, as after a failed reset. */
bool mg_can_step(shmvec_env *env);
/* Does what the action does in every level, and observes. `stirred` says that the level has changed
 * the grid itself. Only after mg_can_step. */
void mg_act(shmvec_env *env, int action, bool stirred);
/* Both of those, with the caller's action. False if the env failed. */
bool mg_step(shmvec_env *env);

/* These end the episode. */
void mg_win(shmvec_env *env);
void mg_lose(shmvec_env *env, int reward);

/* The steps of levels that end at the goal, with picking up the prize, and beside spot 0. */
void mg_step_to_goal(shmvec_env *env);
void mg_step_to_prize(shmvec_env *env);
void mg_step_to_spot(shmvec_env *env);

enum { MG_STATE_FIELDS = 9 };
extern const shmvec_field mg_state_fields[MG_STATE_FIELDS];
#define MG_STATE {sizeof(mg_state), MG_STATE_FIELDS, mg_state_fields}

void mg_open(struct shmvec_opening *opening);
void mg_close(void *workspace);
void mg_draw(shmvec_env *env, shmvec_canvas *canvas);

// clang-format off
/* Python gives the parameters, and serves the attributes that go with them. */
#define MG_OWN(member, ...) SHMVEC_FIELD(Params, member, .flags = SHMVEC_HIDDEN, __VA_ARGS__)
#define MG_START_FIELDS                                                                            \
    MG_OWN(start.pos, .name = "agent_start_pos"), MG_OWN(start.dir, .name = "agent_start_dir")
#define MG_SHARED(member, ...) MG_OWN(shared.member, .name = #member, __VA_ARGS__)

/* Ends a level's file, which has `generate`, and `Params` with an mg_params `shared` at its start.
 * The last arguments are the fields of the level's own parameters. */
#define MG_LEVEL(step_, actions, ...)                                                              \
    static void reset(shmvec_env *env) {                                                           \
        mg_reset(env, generate);                                                                   \
    }                                                                                              \
    SHMVEC_KERNEL(                                                                                 \
        .state_version = 1,                                                                        \
        .params = SHMVEC_RECORD(Params,                                                            \
            SHMVEC_FIELD(Params, shared.max_steps, .name = "max_steps", .low = 1, .high = 0x1p53), \
            MG_SHARED(width, .low = 3, .high = MG_MAX_SIDE, .value = 3),                           \
            MG_SHARED(height, .low = 3, .high = MG_MAX_SIDE, .value = 3),                          \
            MG_SHARED(agent_view_size, .low = 3, .high = MG_MAX_VIEW, .value = 3),                 \
            MG_SHARED(tile_size, .high = MG_MAX_TILE),                                             \
            MG_SHARED(image_tile_size, .high = MG_MAX_TILE),                                       \
            MG_SHARED(see_through_walls), MG_SHARED(highlight), MG_SHARED(agent_pov),              \
            MG_SHARED(draws_direction), MG_SHARED(image), MG_SHARED(packing),                      \
            MG_SHARED(mission_letters), __VA_ARGS__),                                              \
        .state = MG_STATE,                                                                         \
        .action = SHMVEC_RECORD(mg_choice, SHMVEC_FIELD(mg_choice, action, .n = actions)),         \
        .open = mg_open, .close = mg_close, .reset = reset, .step = step_, .draw = mg_draw,        \
        .step_ns = 50)
// clang-format on

#endif
