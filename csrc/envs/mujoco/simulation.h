/* One MuJoCo model and its data, as the workspace in which all of a process's envs take turns.
 *
 * MuJoCo's structs differ between releases, so nothing here knows their layout. Python makes them
 * with the installed bindings, and links each function and array by name. */
#ifndef SHMVEC_MUJOCO_SIMULATION_H
#define SHMVEC_MUJOCO_SIMULATION_H

#include "arithmetic.h"

#include <shmvec/engine.h>

typedef struct simulation simulation;

/* What one env class adds to the physics. */
typedef struct {
    void (*reset)(simulation *sim, shmvec_env *env); /* ends with `settle` */
    void (*step)(simulation *sim, shmvec_env *env);  /* calls `advance` */
    void (*observe)(simulation *sim, const void *params);
    uint32_t reset_info;              /* how many of the info's first keys v5's reset gives */
    uint32_t least_dofs, least_sites; /* what the model must have, to be read as it is here */
    const char *bodies[3];            /* the names of those in simulation.bodies */
    uint32_t substep_ns;              /* the rough cost of mj_step */
} task;

/* These begin each env's Params and State. */
typedef struct {
    int32_t frame_skip;
    double reset_noise_scale;
} common_params;

typedef struct {
    int32_t
        substeps; /* that lead from the array `earlier` to `physics`; 0 after a reset, -1 before */
} common_state;

struct simulation {
    int version;

    /* The env whose turn it is. Until `advance`, `xpos` and `xipos` are the last step's. */
    array qpos, qvel, ctrl, xpos, xipos, site_xpos, cinert, cvel, cfrc_ext;
    array qfrc_actuator, qfrc_constraint, ten_length, ten_velocity;
    array body_mass, timestep;
    const double *bodies[3]; /* rows of `xpos` */
    double *init_qpos, *init_qvel;
    double dt;

    bool fused_dot; /* whether this machine's BLAS multiplies and adds in one rounding */
    double *obs;    /* NULL while the observation is only being measured */
    size_t obs_count;
};

/* init + uniform(-scale, scale), or init + scale * standard_normal() */
void scatter_uniformly(array values, const double *init, shmvec_rng *rng, double scale);
void scatter_normally(array values, const double *init, shmvec_rng *rng, double scale);

/* Derives all else from the positions and velocities that a reset has chosen. */
void settle(simulation *sim, shmvec_env *env);
/* Takes `frame_skip` steps of the physics under the env's action. */
void advance(simulation *sim, shmvec_env *env);
/* Brings `cfrc_ext` up to date. Gymnasium always does, but few envs read it. */
void find_contact_forces(simulation *sim);
/* Copies the tendons' lengths and velocities to the info. */
void report_tendons(simulation *sim, shmvec_env *env);

/* np.sum(np.square(action)), in the precision of the caller's actions */
shmvec_number effort(const simulation *sim, const shmvec_env *env);

/* np.linalg.norm of two or three elements */
static inline double norm(const simulation *sim, const double *x, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum = sim->fused_dot ? fma(x[i], x[i], sum) : x[i] * x[i] + sum;
    }
    return sqrt(sum);
}

static inline double distance(const simulation *sim, const double *a, const double *b) {
    return norm(sim, (double[]){a[0] - b[0], a[1] - b[1], a[2] - b[2]}, 3);
}

/* These append to the observation. */
static inline void show_one(simulation *sim, double value) {
    if (sim->obs) {
        sim->obs[sim->obs_count] = value;
    }
    sim->obs_count++;
}

static inline void show(simulation *sim, array values) {
    if (sim->obs) {
        memcpy(sim->obs + sim->obs_count, values.at, values.count * sizeof(double));
    }
    sim->obs_count += values.count;
}

static inline void show_clipped(simulation *sim, array values, const double range[2]) {
    for (size_t i = 0; i < values.count; i++) {
        show_one(sim, clip(values.at[i], range));
    }
}

static inline void show_each(simulation *sim, double (*function)(double), array values) {
    for (size_t i = 0; i < values.count; i++) {
        show_one(sim, function(values.at[i]));
    }
}

void simulation_open(shmvec_opening *opening, const task *task, int version);
void simulation_close(void *workspace);
void simulation_reset(shmvec_env *env);
void simulation_step(shmvec_env *env);

/* A kernel's fields have the names of Gymnasium's attributes. Python reads their values there. */
#define PARAM(member, ...) SHMVEC_FIELD(Params, member, .name = "_" #member, __VA_ARGS__)
#define FIXED(member) PARAM(member, .flags = SHMVEC_READ_ONLY)
#define FRAME_SKIP SHMVEC_FIELD(common_params, frame_skip, .value = 1, .low = 1, .high = INT32_MAX)
#define NOISE_SCALE                                                                                \
    SHMVEC_FIELD(common_params, reset_noise_scale, .name = "_reset_noise_scale", .high = 1e300)
#define COMMON_STATE                                                                               \
    SHMVEC_FIELD(common_state, substeps, .flags = SHMVEC_HIDDEN), SHMVEC_LATER("init_qpos"),       \
        SHMVEC_LATER("init_qvel")
#define PLAIN_STATE SHMVEC_RECORD(common_state, COMMON_STATE)
#define INFO(member) INFO_AS(member, member)
#define INFO_AS(key, member) SHMVEC_FIELD(Info, member, .name = #key, .flags = SHMVEC_NUMPY_SCALAR)

/* Declares the kernel <name>_v<version>, for the file's TASK. */
#define MUJOCO_KERNEL(name, version, ...)                                                          \
    static void open_v##version(shmvec_opening *opening) {                                         \
        simulation_open(opening, &TASK, version);                                                  \
    }                                                                                              \
    __attribute__((visibility("default")))                                                         \
    const shmvec_kernel shmvec_export_##name##_v##version = {.header_version =                     \
                                                                 SHMVEC_HEADER_VERSION,            \
                                                             .open = open_v##version,              \
                                                             .close = simulation_close,            \
                                                             .reset = simulation_reset,            \
                                                             .step = simulation_step,              \
                                                             .uneven = true,                       \
                                                             __VA_ARGS__}

#endif
