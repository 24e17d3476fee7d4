/* The life of contacts. Private to the engine.
 *
 * Box2D keeps one list for the world, but only the order within a body affects any result. */
#ifndef SHMVEC_PHYSICS_CONTACTS_H
#define SHMVEC_PHYSICS_CONTACTS_H

#include "world.h"

/* One body of one world. */
typedef struct phys_member {
    const phys_rig *rig;
    phys_world *world;
    const phys_part *part;
    phys_body *body;
    phys_contact *contacts;
} phys_member;

static inline phys_member phys_member_of(const phys_rig *rig, phys_world *world, int b) {
    return (phys_member){rig, world, &rig->parts[b], &world->bodies[b],
                         phys_contacts_of(rig, world, b)};
}

static inline const phys_piece *phys_piece_of(const phys_member *member,
                                              const phys_contact *contact) {
    return &member->world->ground.pieces[contact->piece];
}

/* An edge always comes before a polygon. */
static inline bool phys_body_comes_first(const phys_body *body, const phys_piece *piece) {
    return piece->polygon != PHYS_EDGE && body->rank < piece->rank;
}

/* Adds a contact for each piece that the fat box has newly met, which wakes the body. */
void phys_find_contacts(const phys_member *member);

/* Drops the contacts whose fat boxes have parted, and updates the others. */
void phys_update_contacts(const phys_member *member);

/* Finds where the shapes touch at the body's pose, and notes a touch that begins or ends. */
void phys_update_contact(const phys_member *member, phys_contact *contact);

/* Keeps the fat box around the move from the last pose, and finds the contacts that result. */
static inline void phys_track(const phys_member *member) {
    phys_body *body = member->body;
    if (phys_follow(&body->fat, &member->part->shape, phys_last_pose(member->part, body),
                    body->pose)) {
        phys_find_contacts(member);
    }
}

#endif
