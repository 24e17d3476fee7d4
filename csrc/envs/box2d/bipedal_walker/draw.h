/* BipedalWalker's frame. */
#ifndef SHMVEC_BIPEDAL_WALKER_DRAW_H
#define SHMVEC_BIPEDAL_WALKER_DRAW_H

#include <shmvec/kernel.h>

void bipedal_walker_draw(shmvec_env *env, shmvec_canvas *canvas);

#endif
