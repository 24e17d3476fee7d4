#include "motion.h"

static const double DT = 0.1, DAMPING = 0.25, CONTACT_FORCE = 100, CONTACT_MARGIN = 0.001;

/* np.logaddexp(0, x), for which NumPy calls libm. */
static double softplus(double x) {
    if (x < -746) { /* exp underflows */
        return 0;
    }
    if (x < -40) { /* log1p changes no bit of so small a number */
        return exp(x);
    }
    return x == 0 ? 0x1.62e42fefa39efp-1 : x < 0 ? log1p(exp(x)) : x + log1p(exp(-x));
}

static lanes length(Points p) {
    return lanes_sqrt(p.x * p.x + p.y * p.y);
}

/* Discs repel each other softly, by how deep they overlap. */
static void add_contacts(const Cast *cast, const Points *at, Points *forces) {
    const Body *bodies = cast->bodies;
    FOR_EACH (a, cast->agents) {
        for (int b = a + 1; bodies[a].collides && b < cast->landmarks.end; b++) {
            if (!bodies[b].collides) {
                continue;
            }
            const Points apart = {at[a].x - at[b].x, at[a].y - at[b].y};
            const lanes gap = length(apart);
            lanes depth = -(gap - (bodies[a].size + bodies[b].size)) / CONTACT_MARGIN;
            for (int k = 0; k < LANE_COUNT; k++) {
                depth[k] = softplus(depth[k]);
            }
            depth *= CONTACT_MARGIN;
            const Points force = {CONTACT_FORCE * apart.x / gap * depth,
                                  CONTACT_FORCE * apart.y / gap * depth};
            forces[a] = (Points){forces[a].x + force.x, forces[a].y + force.y};
            if (bodies[b].moves) {
                forces[b] = (Points){forces[b].x - force.x, forces[b].y - force.y};
            }
        }
    }
}

static Points accelerated(const Body *body, Points velocity, Points force) {
    velocity.x = velocity.x * (1 - DAMPING) + force.x / body->mass * DT;
    velocity.y = velocity.y * (1 - DAMPING) + force.y / body->mass * DT;
    if (body->top_speed) {
        const lanes speed = length(velocity);
        const double top = body->top_speed;
        velocity.x = lanes_select(speed > top, velocity.x / speed * top, velocity.x);
        velocity.y = lanes_select(speed > top, velocity.y / speed * top, velocity.y);
    }
    return velocity;
}

void particles_move(const World worlds[LANE_COUNT], Points *pushes) {
    const Cast *cast = worlds[0].cast;
    Points at[MOST_BODIES];
    for (int i = 0; i < cast->landmarks.end; i++) {
#define X(k) worlds[k].particles[i].at.x
#define Y(k) worlds[k].particles[i].at.y
        at[i] = (Points){EACH_LANE(X), EACH_LANE(Y)};
    }
    add_contacts(cast, at, pushes);

    FOR_EACH (i, cast->agents) {
        if (!cast->bodies[i].moves) {
            continue;
        }
#define VX(k) worlds[k].particles[i].velocity.x
#define VY(k) worlds[k].particles[i].velocity.y
        const Points before = {EACH_LANE(VX), EACH_LANE(VY)};
        const Points moved = {at[i].x + before.x * DT, at[i].y + before.y * DT};
        const Points after = accelerated(&cast->bodies[i], before, pushes[i]);
        for (int k = 0; k < LANE_COUNT; k++) {
            worlds[k].particles[i].at = (Point){moved.x[k], moved.y[k]};
            worlds[k].particles[i].velocity = (Point){after.x[k], after.y[k]};
        }
    }
}
