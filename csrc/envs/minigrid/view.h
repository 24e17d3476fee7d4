/* What the agent sees: a square of cells that lies ahead of it, less what walls and doors hide. */
#ifndef SHMVEC_MINIGRID_VIEW_H
#define SHMVEC_MINIGRID_VIEW_H

#include "grid.h"

/* Fills `view` column by column, from the agent's left. The agent looks up from the middle of the
 * last row, where the view has what it carries. */
void mg_look(const mg_params *params, const mg_state *state, mg_cell *view);

#endif
