/* Each of two agents knows to which landmark the other is to go, and must say so. */
#include "../episodes.h"

enum { FIRST_LANDMARK = 2 };

static void cast(Cast *cast, const Params *params) {
    (void)params;
    cast->words = 10;
    add_agents(cast, 2, (Body){.moves = true, .speaks = true});
    add_bodies(cast, 3, (Body){0});
}

static void reset(World *world) {
    FOR_EACH (agent, world->cast->agents) {
        world->state->goal[agent] = random_landmark(world);
    }
    scatter_all(world);
}

static bool score(World *world, double *rewards) {
    const int32_t *goal = world->state->goal;
    const double own[] = {-distance(world, 1, goal[0]), -distance(world, 0, goal[1])};
    FOR_EACH (agent, world->cast->agents) {
        rewards[agent] = blend(world, (own[0] + own[1]) / 2, own[agent]);
    }
    return false;
}

static float *observe(const World *world, int self, float *out) {
    out = put_landmarks(put_point(out, world->particles[self].velocity), world, self);
    out = put_marked(out, 3, world->state->goal[self] - FIRST_LANDMARK, 0.75, 0.25);
    return put_numbers(out, speech_of(world, 1 - self), world->cast->words);
}

PARTICLES_KERNEL(.cast = cast, .reset = reset, .score = score, .observe = observe);
