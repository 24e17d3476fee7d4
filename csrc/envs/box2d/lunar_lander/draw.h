/* LunarLander's frame. */
#ifndef SHMVEC_LUNAR_LANDER_DRAW_H
#define SHMVEC_LUNAR_LANDER_DRAW_H

#include <shmvec/kernel.h>

void lunar_lander_draw(shmvec_env *env, shmvec_canvas *canvas);

#endif
