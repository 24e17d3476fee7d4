/* Turns a C++ exception or a crash inside the emulator into an error of the env. */
#ifndef SHMVEC_ATARI_RESCUE_H
#define SHMVEC_ATARI_RESCUE_H

#include "ale.h"

#include <shmvec/kernel.h>

/* Calls `work`. If that does not return, it fails the env and gives false. */
bool run_rescued(const ale_library *ale, void (*work)(shmvec_env *), shmvec_env *env);

#endif
