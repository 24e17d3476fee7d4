/* How a source reaches its own 512-bit build, which only the AVX-512 library has. */
#ifndef SHMVEC_NUMERICS_WIDE_TWINS_H
#define SHMVEC_NUMERICS_WIDE_TWINS_H

#define WIDE_LANE_COUNT 8 /* of doubles */

/* WIDE_TWIN declares a name from wide_names.h, and WIDE_TWIN_OF gives its address. That is null in
 * the other libraries, and in the wide build itself. */
#if defined(__AVX2__) && !defined(WIDE_LANES)
#define WIDE_TWIN extern __attribute__((weak, visibility("hidden")))
#define WIDE_TWIN_OF(name) (&wide_##name)
#else
#define WIDE_TWIN extern
#define WIDE_TWIN_OF(name) ((__typeof__(&wide_##name))0)
#endif

#endif
