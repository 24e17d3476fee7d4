/* The runtime has one build, for any CPU. A few of its loops cost a good part of a light kernel's
 * step, so the loader picks a second version of them where the CPU has AVX2. */
#ifndef SHMVEC_WIDE_H
#define SHMVEC_WIDE_H

#include <stdint.h> /* which defines __GLIBC__ */

/* The loader chooses before a sanitizer has started. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
#define ALSO_WIDE __attribute__((target_clones("avx2", "default")))
#else
#define ALSO_WIDE
#endif

#endif
