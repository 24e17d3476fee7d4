/* Functions of one angle that give NumPy's or Python's bits where libm has no such function. */
#ifndef SHMVEC_NUMERICS_ANGLES_H
#define SHMVEC_NUMERICS_ANGLES_H

/* numpy.sin and numpy.cos of a float32. NumPy has its own routine for them, and these are its
 * results on any processor with FMA. */
float numpy_sinf(float x);
float numpy_cosf(float x);

/* What is left of x after taking off one full turn at a time, with a rounding each, until it lies
 * in [-pi, pi]. Quick for any x. Where a turn is too small to change x, it is the true remainder.
 */
double unwind_angle(double x);

#endif
