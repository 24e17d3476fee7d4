#include "rig.h"

#define SCALE LANDER_SCALE

phys_rig lander_rig;

__attribute__((constructor)) static void build_rig(void) {
    static const int outline[6][2] = {{-14, 17}, {-17, 0}, {-17, -10},
                                      {17, -10}, {17, 0},  {14, 17}};
    phys_vec points[6];
    for (int i = 0; i < 6; i++) {
        points[i] = phys_vec_of(outline[i][0] / SCALE, outline[i][1] / SCALE);
    }
    phys_polygon hull = phys_polygon_around(points, 6);
    phys_polygon strut = phys_rectangle((float)(2 / SCALE), (float)(8 / SCALE));

    lander_rig = (phys_rig){.body_count = LANDER_BODIES,
                            .joint_count = LANDER_JOINTS,
                            .parts = {{phys_weigh(&hull, 1, 5), hull, 0.1f}},
                            .contact_capacity = LANDER_PIECES,
                            .dt = (float)(1.0 / FPS),
                            .velocity_iterations = 180,
                            .position_iterations = 60};
    for (int leg = 0; leg < 2; leg++) {
        lander_rig.parts[1 + leg] = (phys_part){phys_weigh(&strut, 1, 1), strut, DEFAULT_FRICTION};
        lander_rig.hinges[leg] = (phys_hinge){
            .a = LANDER_HULL,
            .b = 1 + leg,
            .anchor_b = phys_vec_of(side_of_leg(leg) * LEG_AWAY / SCALE, LEG_DOWN / SCALE),
            .reference = first_angle_of_leg(leg),
            .lower = leg == 0 ? 0.4f : -0.9f,
            .upper = leg == 0 ? 0.9f : -0.4f};
    }
}
