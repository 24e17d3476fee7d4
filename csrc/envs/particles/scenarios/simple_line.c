/* Agents are to line up between two landmarks, evenly spaced. */
#include "../episodes.h"
#include "../matching.h"

static const double HALF_TURN = 0x1.921fb54442d18p+1, LENGTH = 1.25;

static void cast(Cast *cast, const Params *params) {
    add_agents(cast, params->N, (Body){.size = 0.03, .moves = true, .collides = true});
    add_bodies(cast, 2, (Body){0});
}

static Point along_the_line(const World *world, double length) {
    const Point start = world->particles[world->cast->landmarks.first].at;
    const Point direction = world->state->direction;
    return (Point){start.x + length * direction.x, start.y + length * direction.y};
}

/* The line is turned until its end lies on the screen. */
static void reset(World *world) {
    Particle *ends = world->particles + world->cast->landmarks.first;
    scatter(world, world->cast->agents, 1);
    ends[0].at = random_point(world->rng, 0.25);
    double angle = shmvec_uniform(world->rng, 0, 2 * HALF_TURN);
    do {
        world->state->direction = heading(world, angle);
        ends[1].at = along_the_line(world, LENGTH);
        angle += 5 * (HALF_TURN / 180);
    } while (fabs(ends[1].at.x) >= 1 || fabs(ends[1].at.y) >= 1);
}

static bool score(World *world, double *rewards) {
    const double spacing = world->params->N > 1 ? LENGTH / (world->params->N - 1) : 0;
    Point places[MOST_BODIES];
    FOR_EACH (i, world->cast->agents) {
        places[i] = along_the_line(world, i * spacing);
    }
    return score_by_places(world, places, rewards);
}

static float *observe(const World *world, int self, float *out) {
    return put_landmarks(put_motion(out, world, self), world, self);
}

PARTICLES_KERNEL(.cast = cast, .reset = reset, .score = score, .observe = observe);
