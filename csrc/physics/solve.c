/* One step of each figure as a whole: forces, velocities, motion, positions, sleep. */
#include "solve.h"

#include "island.h"

/* Box2D meets the joints by a depth-first search from the newest body that is awake, and takes each
 * body's joints newest first. */
static void order_joints(phys_scheme *scheme, int start) {
    int stack[PHYS_MAX_BODIES] = {start}, depth = 1, ordered = 0;
    unsigned bodies_seen = 1u << start, joints_seen = 0;
    while (depth > 0) {
        int body = stack[--depth];
        for (int j = scheme->joint_count - 1; j >= 0; j--) {
            const phys_hinge *hinge = &scheme->hinges[j];
            if ((hinge->a != body && hinge->b != body) || joints_seen >> j & 1) {
                continue;
            }
            joints_seen |= 1u << j;
            scheme->joint_order[ordered++] = (uint8_t)j;
            int other = hinge->a + hinge->b - body;
            if (!(bodies_seen >> other & 1)) {
                bodies_seen |= 1u << other;
                stack[depth++] = other;
            }
        }
    }
}

static int newest_awake(const phys_rig *rig, const phys_world *world) {
    int b = rig->body_count - 1;
    while (b >= 0 && !world->bodies[b].awake) {
        b--;
    }
    return b;
}

static void accelerate(const phys_mass *mass, phys_body *body, phys_vec gravity, float dt) {
    body->awake = true;
    body->last_center = body->center;
    body->last_angle = body->angle;
    body->last_rotation = body->pose.rotation;
    phys_vec acceleration = phys_add(gravity, phys_scale(mass->inverse_mass, body->force));
    body->velocity = phys_add(body->velocity, phys_scale(dt, acceleration));
    body->spin += dt * mass->inverse_inertia * body->torque;
    body->force = (phys_vec){0, 0};
    body->torque = 0;
}

static void update_limit(const phys_hinge *hinge, const phys_body *bodies, phys_joint *joint) {
    float angle = phys_joint_angle(hinge, bodies);
    int32_t limit = (angle >= hinge->upper) - (angle <= hinge->lower);
    joint->limit_impulse = limit == joint->limit ? joint->limit_impulse : 0;
    joint->limit = limit;
}

/* Lists a body's touching contacts, newest first, and gives their number of points. */
static int list_touching(const phys_rig *rig, phys_world *world, int b, phys_island *island) {
    phys_body *body = &world->bodies[b];
    int count = 0, points = 0, first = b * rig->contact_capacity;
    for (int i = first + body->contact_count - 1; i >= first; i--) {
        if (world->contacts[i].manifold.count == 0) {
            continue;
        }
        if (count == PHYS_MAX_TOUCHING) {
            world->fault = PHYS_TOO_MANY_TOUCHING;
            break;
        }
        island->touching[b][count++] = (uint8_t)i;
        points += world->contacts[i].manifold.count;
    }
    body->touching_count = (uint8_t)count;
    return points;
}

static void begin_island(const phys_rig *rig, phys_world *world, phys_island *island) {
    island->parts = rig->parts;
    island->bodies = world->bodies;
    island->joints = world->joints;
    island->contacts = world->contacts;
    uint32_t likeness = 0;
    for (int b = 0; b < rig->body_count; b++) {
        accelerate(&rig->parts[b].mass, &world->bodies[b], world->gravity, rig->dt);
        int points = list_touching(rig, world, b, island);
        likeness = likeness << 2 | (uint32_t)(points < 3 ? points : 3);
    }
    for (int j = 0; j < rig->joint_count; j++) {
        update_limit(&rig->hinges[j], world->bodies, &world->joints[j]);
        likeness = likeness << 1 | (world->joints[j].limit == PHYS_FREE);
    }
    island->likeness = likeness;
}

static void rest_if_still(const phys_rig *rig, const phys_island *island) {
    bool sleepy = island->progress == PHYS_SETTLED;
    for (int b = 0; b < rig->body_count; b++) {
        phys_body *body = &island->bodies[b];
        bool moving =
            (body->spin * body->spin > PHYS_STILL_SPIN * PHYS_STILL_SPIN) |
            (phys_dot(body->velocity, body->velocity) > PHYS_STILL_SPEED * PHYS_STILL_SPEED);
        body->still_time = moving ? 0 : body->still_time + rig->dt;
        sleepy &= body->still_time >= PHYS_SLEEP_AFTER;
    }
    for (int b = 0; sleepy && b < rig->body_count; b++) {
        phys_body *body = &island->bodies[b];
        body->awake = false;
        body->velocity = (phys_vec){0, 0};
        body->spin = body->still_time = 0;
    }
}

static void solve_islands(const phys_rig *rig, int start, phys_island **islands, int count) {
    phys_scheme scheme = {.body_count = rig->body_count,
                          .joint_count = rig->joint_count,
                          .hinges = rig->hinges,
                          .dt = rig->dt,
                          .warm = true,
                          .velocity_iterations = rig->velocity_iterations,
                          .position_iterations = rig->position_iterations,
                          .stiffness = 0.2f,
                          .overlap_allowed = 3.0f * PHYS_SLOP};
    order_joints(&scheme, start);
    phys_sort_by_likeness(islands, count);
    phys_solve_velocities(&scheme, islands, count);
    for (int i = 0; i < count; i++) {
        for (int b = 0; b < rig->body_count; b++) {
            phys_coast(&islands[i]->bodies[b], rig->dt);
        }
    }
    phys_solve_positions(&scheme, islands, count);
    phys_update_poses(&scheme, islands, count);
    for (int i = 0; i < count; i++) {
        rest_if_still(rig, islands[i]);
    }
}

static bool is_finite(const phys_rig *rig, const phys_world *world) {
    float sum = 0;
    for (int b = 0; b < rig->body_count; b++) {
        const phys_body *body = &world->bodies[b];
        sum += body->center.x + body->center.y + body->angle;
    }
    return isfinite(sum);
}

void phys_solve(const phys_rig *rig, phys_world *worlds, int count) {
    phys_island islands[PHYS_MAX_WORLDS];
    int8_t starts[PHYS_MAX_WORLDS];
    unsigned starts_used = 0;
    for (int i = 0; i < count; i++) {
        starts[i] = (int8_t)newest_awake(rig, &worlds[i]);
        if (starts[i] >= 0) {
            starts_used |= 1u << starts[i];
            begin_island(rig, &worlds[i], &islands[i]);
        }
    }
    /* Only islands with the same order of joints can share a pack. Nearly always that is all. */
    for (; starts_used; starts_used &= starts_used - 1) {
        int start = __builtin_ctz(starts_used), alike_count = 0;
        phys_island *alike[PHYS_MAX_WORLDS];
        for (int i = 0; i < count; i++) {
            if (starts[i] == start) {
                alike[alike_count++] = &islands[i];
            }
        }
        solve_islands(rig, start, alike, alike_count);
    }
    for (int i = 0; i < count; i++) {
        if (!is_finite(rig, &worlds[i])) {
            worlds[i].fault = PHYS_NOT_FINITE;
        }
    }
}
