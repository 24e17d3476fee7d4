/* Lets a test follow one disc over a chain of edges. */
#include "physics/disc.h"

/* `edges` has five floats for each: two ends and a friction. `path` gets a center for each step. */
void follow_disc(const float *edges, int edge_count, float density, const phys_vec launch[2],
                 phys_vec *path, int steps) {
    phys_piece pieces[PHYS_DISC_CONTACTS];
    for (int i = 0; i < edge_count; i++, edges += 5) {
        phys_vec from = {edges[0], edges[1]}, to = {edges[2], edges[3]};
        phys_insert_piece(pieces, i, phys_edge_piece(from, to, edges[4], i));
    }
    const phys_disc_setting setting = {.radius = (float)(2 / 30.0),
                                       .density = density,
                                       .friction = 0.1f,
                                       .restitution = 0.3f,
                                       .ground = {pieces, 0, edge_count},
                                       .gravity = {0, -10},
                                       .dt = (float)(1 / 50.0),
                                       .velocity_iterations = 180,
                                       .position_iterations = 60};
    phys_disc disc = phys_launch_disc(&setting, launch[0], launch[1]);
    for (int step = 0; step < steps; step++) {
        phys_step_disc(&setting, &disc, 1);
        path[step] = disc.center;
    }
}
