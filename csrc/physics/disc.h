/* A lone disc that bounces on a ground of edges, as a Box2D body with one circle does.
 *
 * It touches nothing but the ground, so it neither changes nor depends on the other bodies of its
 * world, and can be stepped apart from them at any later time. */
#ifndef SHMVEC_PHYSICS_DISC_H
#define SHMVEC_PHYSICS_DISC_H

#include "ground.h"

#define PHYS_DISC_CONTACTS 11 /* any further edges under its fat box are ignored */

/* What a disc is made of, and the world that it is in. */
typedef struct phys_disc_setting {
    float radius, density, friction, restitution;
    phys_ground ground;
    phys_vec gravity;
    float dt;
    int32_t velocity_iterations, position_iterations;
} phys_disc_setting;

typedef struct phys_disc_contact {
    float push, grip; /* impulses along and across the normal */
    uint16_t piece;
    uint8_t feature; /* the part of the edge that is touched; 0 for none */
} phys_disc_contact;

/* Its angle is not kept, as nothing depends on it. */
typedef struct phys_disc {
    phys_vec center, velocity;
    float spin, still_time;
    phys_box fat;
    bool awake, placed;
    uint8_t contact_count;
    phys_disc_contact contacts[PHYS_DISC_CONTACTS]; /* the oldest first */
} phys_disc;

/* A new disc that has been given an impulse at its center. */
phys_disc phys_launch_disc(const phys_disc_setting *setting, phys_vec center, phys_vec impulse);

void phys_step_disc(const phys_disc_setting *setting, phys_disc *disc, uint32_t steps);

#endif
