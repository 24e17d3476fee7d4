/* Agents are to form a ring around a landmark, evenly spaced. */
#include "../episodes.h"
#include "../matching.h"

static const double TURN = 0x1.921fb54442d18p+2, RADIUS = 0.5;

static void cast(Cast *cast, const Params *params) {
    add_agents(cast, params->N, (Body){.size = 0.05, .moves = true, .collides = true});
    add_bodies(cast, 1, (Body){0});
}

static void reset(World *world) {
    scatter(world, world->cast->agents, 1);
    scatter(world, world->cast->landmarks, 0.5);
}

/* The ring's first place lies towards the agent with the least angle. */
static bool score(World *world, double *rewards) {
    const int middle = world->cast->landmarks.first;
    double first = INFINITY;
    FOR_EACH (agent, world->cast->agents) {
        const Point offset = offset_of(world, agent, middle);
        const double angle = numpy_2(world->cast->arctan2, offset.y, offset.x);
        first = fmin(first, angle < 0 ? angle + TURN : angle);
    }
    const Point center = world->particles[middle].at;
    Point places[MOST_BODIES];
    FOR_EACH (i, world->cast->agents) {
        const Point outward = heading(world, first + i * (TURN / world->params->N));
        places[i] = (Point){center.x + RADIUS * outward.x, center.y + RADIUS * outward.y};
    }
    return score_by_places(world, places, rewards);
}

static float *observe(const World *world, int self, float *out) {
    return put_landmarks(put_motion(out, world, self), world, self);
}

PARTICLES_KERNEL(.cast = cast, .reset = reset, .score = score, .observe = observe);
