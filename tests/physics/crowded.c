/* Lays a plank two metres long on, or just above, a floor made of `count` short edges. */
#include "physics/step.h"

#include <stddef.h>

enum { MOST_EDGES = 64 };

/* NULL if the step is sound. */
const char *fault_on_edges(int count, float height) {
    phys_polygon plank = phys_rectangle(1, 0.1f);
    phys_rig rig = {.body_count = 1,
                    .parts = {{phys_weigh(&plank, 1, 1), plank, 0.2f}},
                    .contact_capacity = PHYS_MAX_CONTACTS,
                    .dt = 0.02f,
                    .velocity_iterations = 180,
                    .position_iterations = 60};
    phys_piece pieces[MOST_EDGES];
    for (int i = 0; i < count; i++) {
        phys_vec from = phys_vec_of(1.0 * i / count, 0), to = phys_vec_of((i + 1.0) / count, 0);
        phys_insert_piece(pieces, i, phys_edge_piece(from, to, 0.2f, i));
    }
    phys_body body = phys_new_body(&rig.parts[0], (phys_vec){0.5f, 0.115f + height}, 0, count);
    phys_contact contacts[PHYS_MAX_CONTACTS];
    phys_world world = {.bodies = &body,
                        .contacts = contacts,
                        .ground = {pieces, NULL, count},
                        .gravity = {0, -10}};
    phys_step(&rig, &world, 1);
    return world.fault ? phys_fault_text(world.fault) : NULL;
}
