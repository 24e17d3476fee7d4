/* Functions of one angle that give NumPy's or Python's bits where libm has no such function. */
#ifndef SHMVEC_NUMERICS_ANGLES_H
#define SHMVEC_NUMERICS_ANGLES_H

#include <stddef.h>

/* numpy.sin and numpy.cos of a float32. NumPy has a routine of its own for them, which needs FMA.
 * Where it runs without FMA, it calls libm. */
float numpy_sinf(float x);
float numpy_cosf(float x);

/* Shows these two which of the ways this process's NumPy takes, by its sines of some angles. The
 * ways differ at about one angle in nine. Python calls it once, when it loads the library. */
__attribute__((visibility("default"))) void shmvec_follow_numpy(const float *angles,
                                                                const float *sines, size_t count);

/* What is left of x after taking off one full turn at a time, with a rounding each, until it lies
 * in [-pi, pi]. Quick for any x. Where a turn is too small to change x, it is the true remainder.
 */
double unwind_angle(double x);

#endif
