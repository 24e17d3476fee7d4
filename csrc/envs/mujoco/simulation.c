#include "simulation.h"

#include <setjmp.h>
#include <stdlib.h>

/* An array of the model or the data, of which each env keeps a copy in one of its structs. */
typedef struct {
    void *address;
    uint32_t offset, size;
} copy;

typedef void mj_function(const void *model, void *data);
typedef void mj_handler(const char *message);

typedef struct {
    simulation sim; /* first, so that either leads to the other */
    const task *task;

    void *model, *data;
    mj_function *reset_data, *forward, *step, *rne_post_constraint;
    void (*get_state)(const void *model, const void *data, double *row, int parts);
    void (*set_state)(const void *model, void *data, const double *row, int parts);
    int parts; /* mjSTATE_INTEGRATION */

    uint32_t physics, earlier, init_qpos, init_qvel; /* offsets in the state */
    uint32_t ten_length, ten_velocity;               /* in the info */
    copy positions[2];
    uint32_t parameter_count;
    copy parameters[SHMVEC_MAX_OPENED_FIELDS];
} workspace;

/* MuJoCo's handlers take no argument but the text. */
static _Thread_local struct {
    shmvec_env *env;
    jmp_buf escape;
} turn;

static void on_warning(const char *message) {
    shmvec_warn(turn.env, "MuJoCo warns: %s", message);
}

/* MuJoCo would end the process if this returned. */
static void on_error(const char *message) {
    shmvec_fail(turn.env, "MuJoCo: %s", message);
    longjmp(turn.escape, 1);
}

/* Opening */

static void *address_of(shmvec_opening *opening, const char *name) {
    const shmvec_link *link = shmvec_find_link(opening, name);
    if (!link) {
        shmvec_refuse(opening, "there is no `%s`", name);
    }
    return link ? link->address : NULL;
}

static array array_of(shmvec_opening *opening, const char *name) {
    const shmvec_link *link = shmvec_find_link(opening, name);
    if (!link || link->type != SHMVEC_FLOAT64) {
        shmvec_refuse(opening, "there is no `%s` of float64", name);
        return (array){0};
    }
    return (array){link->address, link->count};
}

static void link_engine(shmvec_opening *opening, workspace *own) {
    simulation *sim = &own->sim;
#define LINK(name) sim->name = array_of(opening, #name)
    LINK(qpos), LINK(qvel), LINK(ctrl), LINK(xpos), LINK(xipos), LINK(site_xpos), LINK(cinert);
    LINK(cvel), LINK(cfrc_ext), LINK(qfrc_actuator), LINK(qfrc_constraint), LINK(ten_length);
    LINK(ten_velocity), LINK(body_mass), LINK(timestep);
    for (int i = 0; i < 3 && own->task->bodies[i]; i++) {
        sim->bodies[i] = address_of(opening, own->task->bodies[i]);
    }
    sim->fused_dot = address_of(opening, "fused_dot") != NULL;
    own->parts = (int)(intptr_t)address_of(opening, "mjSTATE_INTEGRATION");
    own->model = address_of(opening, "mjModel");
    own->data = address_of(opening, "mjData");
    own->reset_data = address_of(opening, "mj_resetData");
    own->forward = address_of(opening, "mj_forward");
    own->step = address_of(opening, "mj_step");
    own->rne_post_constraint = address_of(opening, "mj_rnePostConstraint");
    own->get_state = address_of(opening, "mj_getState");
    own->set_state = address_of(opening, "mj_setState");

    mj_handler **error = address_of(opening, "mju_user_error");
    mj_handler **warning = address_of(opening, "mju_user_warning");
    if (error && warning) { /* the library is a copy that only these kernels use */
        *error = on_error;
        *warning = on_warning;
    }
}

static uint32_t add(shmvec_opening *opening, shmvec_record *record, const char *name,
                    uint32_t flags, size_t count) {
    shmvec_field field = {.member = name, .type = SHMVEC_FLOAT64, .flags = flags};
    return shmvec_add_array(opening, record, field, (uint32_t)count);
}

static void lay_out_state(shmvec_opening *opening, workspace *own) {
    shmvec_record *state = &opening->kernel->state;
    const simulation *sim = &own->sim;
    const size_t row = array_of(opening, "physics").count;
    own->init_qpos = add(opening, state, "init_qpos", 0, sim->qpos.count);
    own->init_qvel = add(opening, state, "init_qvel", 0, sim->qvel.count);
    own->physics = add(opening, state, "physics", SHMVEC_HIDDEN, row);
    own->earlier = add(opening, state, "earlier", SHMVEC_HIDDEN, row);
    /* Rewards read these before a step. They date from before the last integration, so the
     * positions in `physics` would not give them again. */
    const array positions[] = {sim->xpos, sim->xipos};
    for (int i = 0; i < 2; i++) {
        const size_t count = positions[i].count;
        uint32_t offset = add(opening, state, i ? "xipos" : "xpos", SHMVEC_HIDDEN, count);
        own->positions[i] = (copy){positions[i].at, offset, (uint32_t)(count * sizeof(double))};
    }
}

/* Each link whose name begins with "model." becomes a parameter. */
static void lay_out_parameters(shmvec_opening *opening, workspace *own) {
    shmvec_record *params = &opening->kernel->params;
    for (uint32_t i = 0; i < opening->link_count && !opening->error->text[0]; i++) {
        const shmvec_link *link = &opening->links[i];
        if (strncmp(link->name, "model.", 6) == 0) {
            /* A wrong integer could make MuJoCo read outside its arrays. */
            const bool is_real = link->type == SHMVEC_FLOAT64 || link->type == SHMVEC_FLOAT32;
            shmvec_field field = {
                .member = link->name, .type = link->type, .flags = is_real ? 0 : SHMVEC_READ_ONLY};
            memcpy(field.shape, link->shape, sizeof field.shape);
            uint32_t offset = shmvec_add_array(opening, params, field, link->count);
            shmvec_field *added = (shmvec_field *)&params->fields[params->count - 1];
            added->is_array = link->rank > 0;
            own->parameters[own->parameter_count++] = (copy){link->address, offset, added->size};
        }
    }
}

static void lay_out_results(shmvec_opening *opening, workspace *own) {
    shmvec_kernel *kernel = opening->kernel;
    simulation *sim = &own->sim;
    own->task->observe(sim, opening->params);
    add(opening, &kernel->observation, "observation", 0, sim->obs_count);

    shmvec_field action = {.member = "action",
                           .type = SHMVEC_FLOAT64,
                           .lows = array_of(opening, "action_low").at,
                           .highs = array_of(opening, "action_high").at};
    shmvec_add_array(opening, &kernel->action, action, (uint32_t)sim->ctrl.count);

    for (uint32_t i = 0; i < kernel->info.count; i++) {
        if (strcmp(kernel->info.fields[i].member, "tendon_length") == 0) {
            const size_t count = sim->ten_length.count;
            own->ten_length = add(opening, &kernel->info, "tendon_length", 0, count);
            own->ten_velocity = add(opening, &kernel->info, "tendon_velocity", 0, count);
        }
    }
}

void simulation_open(shmvec_opening *opening, const task *task, int version) {
    workspace *own = opening->workspace = calloc(1, sizeof *own);
    if (!own) {
        shmvec_refuse(opening, "there is no memory for a workspace");
        return;
    }
    own->task = task;
    own->sim.version = version;
    link_engine(opening, own);
    if (own->sim.qvel.count < task->least_dofs || own->sim.ctrl.count == 0 ||
        own->sim.site_xpos.count < 3 * task->least_sites) {
        shmvec_refuse(opening, "the model has too few joints, actuators or sites");
    }
    if (opening->error->text[0]) {
        return;
    }
    lay_out_state(opening, own);
    lay_out_parameters(opening, own);
    lay_out_results(opening, own);
    opening->fingerprint = address_of(opening, "fingerprint");
    const double step_ns =
        task->substep_ns * (double)((common_params *)opening->params)->frame_skip;
    opening->kernel->step_ns = (uint32_t)fmin(step_ns, 1e9);
}

void simulation_close(void *own) {
    free(own);
}

/* An env's turn */

static void load(const copy *copies, uint32_t count, const void *structure) {
    for (const copy *each = copies; each < copies + count; each++) {
        memcpy(each->address, (const char *)structure + each->offset, each->size);
    }
}

static void keep(const workspace *own, shmvec_env *env, uint32_t row) {
    own->get_state(own->model, own->data, SHMVEC_AT(double, env->state, row), own->parts);
}

static void begin_turn(workspace *own, shmvec_env *env) {
    turn.env = env;
    load(own->parameters, own->parameter_count, env->params);
    own->sim.init_qpos = SHMVEC_AT(double, env->state, own->init_qpos);
    own->sim.init_qvel = SHMVEC_AT(double, env->state, own->init_qvel);
    own->sim.dt = own->sim.timestep.at[0] * ((const common_params *)env->params)->frame_skip;
}

static void end_turn(workspace *own, shmvec_env *env) {
    own->sim.obs = env->obs;
    own->sim.obs_count = 0;
    own->task->observe(&own->sim, env->params);
    keep(own, env, own->physics);
    for (const copy *each = own->positions; each < own->positions + 2; each++) {
        memcpy((char *)env->state + each->offset, each->address, each->size);
    }
}

static void begin_episode(workspace *own, shmvec_env *env) {
    own->reset_data(own->model, own->data);
    own->task->reset(&own->sim, env);
    env->omitted_info = ~0u << (own->sim.version == 5 ? own->task->reset_info : 0);
}

static void continue_episode(workspace *own, shmvec_env *env) {
    const double *row = SHMVEC_AT(double, env->state, own->physics);
    own->set_state(own->model, own->data, row, own->parts);
    load(own->positions, 2, env->state);
    env->reward_kind = SHMVEC_NP_FLOAT64;
    own->task->step(&own->sim, env);
}

static void take_turn(shmvec_env *env, void (*act)(workspace *, shmvec_env *)) {
    workspace *own = env->workspace;
    begin_turn(own, env);
    if (setjmp(turn.escape) == 0) {
        act(own, env);
        end_turn(own, env);
    } else if (setjmp(turn.escape) == 0) {
        own->reset_data(own->model, own->data); /* frees MuJoCo's stack, for the next env */
    }
}

void simulation_reset(shmvec_env *env) {
    take_turn(env, begin_episode);
}

void simulation_step(shmvec_env *env) {
    take_turn(env, continue_episode);
}

/* What a task calls */

void scatter_uniformly(array values, const double *init, shmvec_rng *rng, double scale) {
    for (size_t i = 0; i < values.count; i++) {
        values.at[i] = init[i] + shmvec_uniform(rng, -scale, scale);
    }
}

void scatter_normally(array values, const double *init, shmvec_rng *rng, double scale) {
    for (size_t i = 0; i < values.count; i++) {
        values.at[i] = init[i] + scale * shmvec_standard_normal(rng);
    }
}

/* From `earlier`, Python can repeat the call, and so have all of mjData as Gymnasium has it. */
static void note_start(const workspace *own, shmvec_env *env, int32_t substeps) {
    keep(own, env, own->earlier);
    ((common_state *)env->state)->substeps = substeps;
}

void settle(simulation *sim, shmvec_env *env) {
    const workspace *own = (workspace *)sim;
    note_start(own, env, 0);
    own->forward(own->model, own->data);
}

void advance(simulation *sim, shmvec_env *env) {
    const workspace *own = (workspace *)sim;
    const int32_t substeps = ((const common_params *)env->params)->frame_skip;
    memcpy(sim->ctrl.at, env->action, sim->ctrl.count * sizeof(double));
    note_start(own, env, substeps);
    for (int32_t i = 0; i < substeps; i++) {
        own->step(own->model, own->data);
    }
}

void find_contact_forces(simulation *sim) {
    const workspace *own = (workspace *)sim;
    own->rne_post_constraint(own->model, own->data);
}

void report_tendons(simulation *sim, shmvec_env *env) {
    const workspace *own = (workspace *)sim;
    const size_t size = sim->ten_length.count * sizeof(double);
    if (size > 0 && sim->version == 5) {
        memcpy((char *)env->info + own->ten_length, sim->ten_length.at, size);
        memcpy((char *)env->info + own->ten_velocity, sim->ten_velocity.at, size);
    }
}

shmvec_number effort(const simulation *sim, const shmvec_env *env) {
    const array action = {(double *)env->action, sim->ctrl.count};
    if (env->action_kind == SHMVEC_NP_FLOAT32) {
        return (shmvec_number){numpy_sum_of_squares_f32(action), SHMVEC_NP_FLOAT32};
    }
    return float64(numpy_sum_of_squares(action));
}
