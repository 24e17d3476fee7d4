/* Lets the tests give CarRacing's painter any patches, even those that no track has. */
#include "envs/box2d/car_racing/scene.h"

void paint(const Patch *patches, int count, uint8_t *observation, uint8_t *window) {
    Scene scene = {.patch_count = count,
                   .box_count = 1,
                   .boxes = {{.right = WINDOW_WIDTH, .top = PANEL_HEIGHT - 1}}};
    for (int i = 0; i < count; i++) {
        scene.patches[i] = patches[i];
    }
    scene_observe(&scene, observation);
    scene_render(&scene, &(shmvec_canvas){.pixels = window,
                                          .stride = 3 * WINDOW_WIDTH,
                                          .width = WINDOW_WIDTH,
                                          .height = WINDOW_HEIGHT});
}
