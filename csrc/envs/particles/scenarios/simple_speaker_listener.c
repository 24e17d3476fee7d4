/* A speaker, which cannot move, tells a listener to which landmark it is to go. */
#include "../episodes.h"

enum { SPEAKER, LISTENER, FIRST_LANDMARK };

static void cast(Cast *cast, const Params *params) {
    (void)params;
    cast->words = 3;
    cast->report_size = 1;
    add_agents(cast, 1, (Body){.speaks = true});
    add_agents(cast, 1, (Body){.moves = true});
    add_bodies(cast, 3, (Body){0});
}

static void reset(World *world) {
    world->state->goal[0] = random_landmark(world);
    scatter_all(world);
}

static void report(const World *world, int self, double *out) {
    (void)self;
    *out = -squared_distance(world, LISTENER, world->state->goal[0]);
}

static bool score(World *world, double *rewards) {
    report(world, SPEAKER, &rewards[SPEAKER]);
    rewards[LISTENER] = rewards[SPEAKER];
    return false;
}

static float *observe(const World *world, int self, float *out) {
    if (self == SPEAKER) {
        return put_marked(out, 3, world->state->goal[0] - FIRST_LANDMARK, 0.65, 0.15);
    }
    out = put_landmarks(put_point(out, world->particles[self].velocity), world, self);
    return put_numbers(out, speech_of(world, SPEAKER), world->cast->words);
}

PARTICLES_KERNEL(.cast = cast, .reset = reset, .score = score, .observe = observe,
                 .report = report);
