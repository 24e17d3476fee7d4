#include "rig.h"

#define SCALE WALKER_SCALE
#define LEG_W (8 / SCALE)
#define DEFAULT_FRICTION 0.2f

phys_rig walker_rig;

static phys_part make_limb(double width) {
    phys_polygon shape = phys_rectangle((float)(width / 2), (float)(LEG_H / 2));
    return (phys_part){phys_weigh(&shape, 1, 1), shape, DEFAULT_FRICTION};
}

__attribute__((constructor)) static void build_rig(void) {
    static const int outline[5][2] = {{-30, 9}, {6, 9}, {34, 1}, {34, -8}, {-30, -8}};
    phys_vec points[5];
    for (int i = 0; i < 5; i++) {
        points[i] = phys_vec_of(outline[i][0] / SCALE, outline[i][1] / SCALE);
    }
    phys_polygon hull = phys_polygon_around(points, 5);

    walker_rig = (phys_rig){.body_count = WALKER_BODIES,
                            .joint_count = WALKER_JOINTS,
                            .parts = {{phys_weigh(&hull, 1, 5), hull, 0.1f}},
                            .contact_capacity = PHYS_MAX_CONTACTS,
                            .dt = (float)(1.0 / FPS),
                            .velocity_iterations = 180,
                            .position_iterations = 60};
    phys_vec top = phys_vec_of(0, LEG_H / 2);
    for (int leg = 0; leg < 2; leg++) {
        int thigh = 1 + 2 * leg, shin = thigh + 1;
        walker_rig.parts[thigh] = make_limb(LEG_W);
        walker_rig.parts[shin] = make_limb(0.8 * LEG_W);
        walker_rig.hinges[2 * leg] = (phys_hinge){.a = WALKER_HULL,
                                                  .b = thigh,
                                                  .anchor_a = phys_vec_of(0, LEG_DOWN),
                                                  .anchor_b = top,
                                                  .reference = first_angle_of_leg(leg),
                                                  .lower = -0.8f,
                                                  .upper = 1.1f};
        walker_rig.hinges[2 * leg + 1] = (phys_hinge){.a = thigh,
                                                      .b = shin,
                                                      .anchor_a = phys_vec_of(0, -LEG_H / 2),
                                                      .anchor_b = top,
                                                      .lower = -1.6f,
                                                      .upper = -0.1f};
    }
}
