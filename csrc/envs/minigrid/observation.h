/* The observation, as the env gives it or as MiniGrid's observation wrappers make it. */
#ifndef SHMVEC_MINIGRID_OBSERVATION_H
#define SHMVEC_MINIGRID_OBSERVATION_H

#include "tiles.h"

#include <shmvec/engine.h>

/* What goes before the image in a dict. */
typedef struct mg_obs {
    int64_t direction;
    uint16_t mission;
} mg_obs;

typedef struct mg_workspace {
    const char *missions; /* one on each line */
    mg_tiles for_frames, for_images;
} mg_workspace;

/* Gives the kernel's observation record the fields that these parameters call for. */
void mg_declare_observation(shmvec_opening *opening, const char *missions);

/* The observation stays in the env's struct, so each part is written only when it may change. */
void mg_observe_mission(shmvec_env *env);
void mg_observe_grid(shmvec_env *env);

#endif
