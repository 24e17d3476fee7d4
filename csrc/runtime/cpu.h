/* Which builds of the built-in kernels this CPU can run. */
#ifndef SHMVEC_CPU_H
#define SHMVEC_CPU_H

/* Binding: begin */

/* The name of one of them, counted from the slowest. NULL past the last. */
const char *shmvec_instruction_set(int index);

/* Binding: end */

#endif
