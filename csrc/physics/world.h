/* Many small worlds, which step.h steps together.
 *
 * A world is one figure (a few bodies, held together by hinges) and optionally a fixed ground. The
 * bodies collide with the ground only. What all worlds of an env have in common is in a phys_rig.
 * What changes is in plain arrays of the env's own state, to which a phys_world points for the
 * length of one call. A world's result never depends on the others in that call. */
#ifndef SHMVEC_PHYSICS_WORLD_H
#define SHMVEC_PHYSICS_WORLD_H

#include "manifold.h"

#define PHYS_MAX_BODIES 5
#define PHYS_MAX_JOINTS 4
#define PHYS_MAX_CONTACTS 32 /* of one body: pieces whose fat boxes meet its own */
#define PHYS_MAX_TOUCHING 12 /* of those, how many may touch it at once */
#define PHYS_MAX_WORLDS 256  /* in one call */

typedef struct phys_part {
    phys_mass mass;
    phys_polygon shape; /* this and the friction matter only where there is a ground */
    float friction;
} phys_part;

/* A revolute joint with a motor and limits. Its angle is b's less a's less the reference. */
typedef struct phys_hinge {
    int32_t a, b;
    phys_vec anchor_a, anchor_b; /* each in its body's frame */
    float reference;
    float lower, upper; /* more than twice PHYS_ANGULAR_SLOP apart */
} phys_hinge;

/* Parts and hinges are listed in the order in which Box2D was given them, which sets the order of
 * solving. The hinges must connect all parts. */
typedef struct phys_rig {
    int32_t body_count, joint_count;
    phys_part parts[PHYS_MAX_BODIES];
    phys_hinge hinges[PHYS_MAX_JOINTS];
    int32_t contact_capacity; /* per body, up to PHYS_MAX_CONTACTS; 0 without a ground */
    float dt;
    int32_t velocity_iterations, position_iterations; /* both even */
} phys_rig;

typedef struct phys_body {
    phys_pose pose;
    phys_vec center; /* of mass */
    float angle;
    phys_vec velocity;
    float spin;
    phys_vec force; /* this and the torque act during the next step only */
    float torque;
    float still_time; /* seconds */

    /* Where the last step began. */
    phys_vec last_center;
    float last_angle;
    phys_rotation last_rotation;

    phys_box fat;
    /* Bodies and pieces are ranked as Box2D's broad phase numbers them. Contacts found together are
     * listed by rank, and of two polygons the one of lower rank comes first. */
    uint16_t rank;
    uint8_t contact_count, touching_count;
    bool awake;
    bool placed;      /* it has yet to look for its first contacts */
    bool grounded;    /* its latest event was a touch that began, not one that ended */
    bool has_touched; /* some touch has begun */
} phys_body;

enum phys_limit { PHYS_AT_LOWER = -1, PHYS_FREE = 0, PHYS_AT_UPPER = 1 };

/* A new joint is all zeros but for its motor. */
typedef struct phys_joint {
    float motor_speed, max_torque;
    phys_vec impulse; /* this and the next two start the next step's solution */
    float limit_impulse, motor_impulse;
    int32_t limit; /* enum phys_limit */
} phys_joint;

typedef struct phys_contact {
    phys_manifold manifold;
    float push[2], grip[2]; /* impulses along and across the normal, by point */
    float friction;
    uint16_t piece;
    uint8_t impacts; /* in this step */
    bool dismissed;  /* its impact proved not to be a touch */
} phys_contact;

enum phys_fault { PHYS_SOUND, PHYS_TOO_MANY_CONTACTS, PHYS_TOO_MANY_TOUCHING, PHYS_NOT_FINITE };

typedef struct phys_world {
    phys_body *bodies;
    phys_joint *joints;
    phys_contact *contacts; /* contact_capacity for each body, the oldest first; or NULL */
    phys_ground ground;
    phys_vec gravity;
    enum phys_fault fault; /* a result: if set, the step is not Box2D's and must not be used */
} phys_world;

const char *phys_fault_text(enum phys_fault fault);

/* A body at rest, with its frame's origin at `origin`. */
phys_body phys_new_body(const phys_part *part, phys_vec origin, float angle, int rank);

static inline phys_pose phys_last_pose(const phys_part *part, const phys_body *body) {
    return phys_pose_about(body->last_center, body->last_rotation, part->mass.center);
}

static inline bool phys_is_awake(const phys_rig *rig, const phys_world *world) {
    bool awake = false;
    for (int b = 0; b < rig->body_count; b++) {
        awake |= world->bodies[b].awake;
    }
    return awake;
}

static inline phys_contact *phys_contacts_of(const phys_rig *rig, const phys_world *world, int b) {
    return world->contacts + b * rig->contact_capacity;
}

/* Each of these wakes the bodies that it acts on. */

static inline void phys_apply_force(phys_body *body, phys_vec force) {
    body->awake = true;
    body->force = phys_add(body->force, force);
}

static inline void phys_apply_torque(phys_body *body, float torque) {
    body->awake = true;
    body->torque += torque;
}

static inline void phys_apply_impulse(const phys_part *part, phys_body *body, phys_vec impulse,
                                      phys_vec point) {
    body->awake = true;
    body->velocity = phys_add(body->velocity, phys_scale(part->mass.inverse_mass, impulse));
    body->spin += part->mass.inverse_inertia * phys_cross(phys_sub(point, body->center), impulse);
}

static inline void phys_drive(const phys_hinge *hinge, phys_body *bodies, phys_joint *joint,
                              float speed, float max_torque) {
    bodies[hinge->a].awake = bodies[hinge->b].awake = true;
    joint->motor_speed = speed;
    joint->max_torque = max_torque;
}

static inline float phys_joint_angle(const phys_hinge *hinge, const phys_body *bodies) {
    return bodies[hinge->b].angle - bodies[hinge->a].angle - hinge->reference;
}

static inline float phys_joint_speed(const phys_hinge *hinge, const phys_body *bodies) {
    return bodies[hinge->b].spin - bodies[hinge->a].spin;
}

#endif
