/* Pictures of the whole grid and of the agent's view, for frames and for observations. */
#ifndef SHMVEC_MINIGRID_PICTURES_H
#define SHMVEC_MINIGRID_PICTURES_H

#include "tiles.h"

void mg_picture_map(const shmvec_env *env, mg_tiles *tiles, uint8_t *pixels);
void mg_picture_view(const shmvec_env *env, mg_tiles *tiles, uint8_t *pixels);

#endif
