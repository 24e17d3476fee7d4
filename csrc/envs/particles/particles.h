/* What the scenarios of mpe2 share: discs on a plane, of which the first are agents.
 *
 * Here and in the scenarios, the order of the arithmetic and of the draws is mpe2's. */
#ifndef SHMVEC_PARTICLES_H
#define SHMVEC_PARTICLES_H

#include <shmvec/agents.h>
#include <shmvec/translated.h>

#include <math.h>

enum { MOST_BODIES = 128, MOST_WORDS = 20 };

/* The arguments of all scenarios, under mpe2's names. */
typedef struct {
    /* These decide the cast, so all envs of a batch have the same. */
    int32_t N, num_good, num_adversaries, num_obstacles, num_food, num_forests;
    int32_t num_collectors, num_deposits, num_treasures;
    int32_t num_agent_neighbors, num_landmark_neighbors; /* 0 for all */
    bool continuous_actions, benchmark_data, masked, has_radius;
    bool curriculum; /* its first stage, which mpe2 never leaves */

    bool terminate_on_success;
    double max_cycles, local_ratio, radius;
} Params;

typedef struct {
    double x, y;
} Point;

/* What never changes about a disc. */
typedef struct {
    double size, mass, thrust;
    double top_speed; /* 0 for none */
    bool moves, collides, speaks;
} Body;

typedef struct {
    Point at, velocity;
    int32_t kind, is_gone; /* the scenario's own */
} Particle;

typedef union {
    shmvec_rng rng;
    uint64_t words[5];
} Generator;

typedef struct {
    Generator at_reset; /* from this, a Python env can begin the same episode */
    Generator own;      /* for a scenario that draws within an episode */
    int32_t goal[2];
    int64_t narrow_speech; /* whether the latest actions were float32 */
    int64_t steps;
    Point direction;
    double speech[MOST_WORDS]; /* `words` numbers for each agent, up to the last that speaks */
} State;

/* The bodies from `first` up to `end`. */
typedef struct {
    int first, end;
} Group;

#define FOR_EACH(body, group) for (int body = (group).first; body < (group).end; body++)

struct Scenario;

/* The workspace: all that follows from the arguments that all envs share. */
typedef struct {
    const struct Scenario *scenario;
    Group agents, landmarks;
    int words;       /* the length of a message */
    int report_size; /* numbers per agent, under `benchmark_data` */
    Body bodies[MOST_BODIES];

    uint32_t particles_at, records_at, report_at; /* offsets in the structs */
    uint32_t obs_at[MOST_BODIES], action_at[MOST_BODIES];
    const shmvec_loop *exp, *sin, *cos, *arctan2; /* NumPy's own, which need not be libm's */
    bool norm_is_fused;                           /* by this machine's BLAS */
    char fingerprint[160];
} Cast;

/* One env, during one call. */
typedef struct {
    const Params *params;
    const Cast *cast;
    State *state;
    Particle *particles;
    shmvec_rng *rng;
} World;

typedef struct Scenario {
    void (*cast)(Cast *cast, const Params *params);
    void (*reset)(World *world); /* the state starts as zeros */
    /* After the bodies have moved: gives each agent's reward, and whether the episode is over. */
    bool (*score)(World *world, double *rewards);
    /* Writes an agent's observation, and returns its end. */
    float *(*observe)(const World *world, int self, float *out);
    void (*report)(const World *world, int self, double *out); /* optional: `benchmark_data` */
} Scenario;

/* Adds bodies to the cast, all agents before any landmark. Their mass is 1 and their thrust 5,
 * unless those are given. */
static inline Group add_bodies(Cast *cast, int count, Body body) {
    body.mass = body.mass ? body.mass : 1;
    body.thrust = body.thrust ? body.thrust : 5;
    const Group added = {cast->landmarks.end, cast->landmarks.end + count};
    FOR_EACH (i, added) {
        cast->bodies[i] = body;
    }
    cast->landmarks.end = added.end;
    return added;
}

static inline void add_agents(Cast *cast, int count, Body body) {
    cast->agents.end = cast->landmarks.first = add_bodies(cast, count, body).end;
}

static inline Point random_point(shmvec_rng *rng, double bound) {
    const double x = shmvec_uniform(rng, -bound, bound);
    return (Point){x, shmvec_uniform(rng, -bound, bound)};
}

static inline void scatter(World *world, Group group, double bound) {
    FOR_EACH (i, group) {
        world->particles[i].at = random_point(world->rng, bound);
    }
}

static inline void scatter_all(World *world) {
    scatter(world, (Group){0, world->cast->landmarks.end}, 1);
}

static inline int32_t random_landmark(World *world) {
    return (int32_t)shmvec_integers(world->rng, world->cast->landmarks.first,
                                    world->cast->landmarks.end);
}

static inline Point minus(Point a, Point b) {
    return (Point){a.x - b.x, a.y - b.y};
}

/* Where a body is, as `self` sees it. */
static inline Point offset_of(const World *world, int body, int self) {
    return minus(world->particles[body].at, world->particles[self].at);
}

static inline double squared_distance(const World *world, int a, int b) {
    const Point offset = offset_of(world, a, b);
    return offset.x * offset.x + offset.y * offset.y;
}

static inline double distance(const World *world, int a, int b) {
    return sqrt(squared_distance(world, a, b));
}

static inline double least_distance(const World *world, int self, Group group) {
    double least = INFINITY;
    FOR_EACH (other, group) {
        const double squared = squared_distance(world, other, self);
        least = squared < least ? squared : least;
    }
    return sqrt(least);
}

static inline bool touch(const World *world, int a, int b) {
    return distance(world, a, b) < world->cast->bodies[a].size + world->cast->bodies[b].size;
}

/* How many others of the group touch it. */
static inline int touching(const World *world, int self, Group group) {
    int count = 0;
    FOR_EACH (other, group) {
        count += other != self && touch(world, other, self);
    }
    return count;
}

/* np.linalg.norm */
static inline double norm(const World *world, Point p) {
    return sqrt(world->cast->norm_is_fused ? fma(p.y, p.y, p.x * p.x) : p.x * p.x + p.y * p.y);
}

/* One of NumPy's functions of one number or of two. */
static inline double numpy_1(const shmvec_loop *loop, double x) {
    double result;
    loop->run(loop->context, (char *[]){(char *)&x, (char *)&result}, (intptr_t[]){1},
              (intptr_t[]){8, 8}, loop->extra);
    return result;
}

static inline double numpy_2(const shmvec_loop *loop, double x, double y) {
    double result;
    loop->run(loop->context, (char *[]){(char *)&x, (char *)&y, (char *)&result}, (intptr_t[]){1},
              (intptr_t[]){8, 8, 8}, loop->extra);
    return result;
}

static inline Point heading(const World *world, double angle) {
    return (Point){numpy_1(world->cast->cos, angle), numpy_1(world->cast->sin, angle)};
}

/* What straying beyond the screen costs, along one axis. */
static inline double penalty_for_straying(const World *world, double position) {
    const double x = fabs(position);
    return x < 0.9 ? 0 : x < 1 ? (x - 0.9) * 10 : fmin(numpy_1(world->cast->exp, 2 * x - 2), 10);
}

static inline double blend(const World *world, double shared, double own) {
    return shared * (1 - world->params->local_ratio) + own * world->params->local_ratio;
}

static inline const double *speech_of(const World *world, int agent) {
    return world->state->speech + agent * world->cast->words;
}

#endif
