/* Everything that the runtime asks of Linux. */
#ifndef SHMVEC_OS_H
#define SHMVEC_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int64_t shmvec_now_ns(void);
void shmvec_yield(void);
/* The core that this thread is on just now. */
int32_t shmvec_core(void);

/* Sleeps while the 32-bit word equals `expected`; forever if the timeout is negative.
 * Returns false if a signal handler ended the sleep. */
bool shmvec_futex_wait(void *word, uint32_t expected, int64_t timeout_ns);
void shmvec_futex_wake(void *word);

/* Forks a process that will run only C. The child has none of the caller's signal handlers, ignores
 * Ctrl-C, keeps no descriptor above stderr, and ends when the lifeline's write end closes. */
int shmvec_fork_bare(int lifeline);

/* Binding: begin */

/* A Python build may lack its own functions for these four, depending on the headers that it was
 * compiled with. Each returns -1 with errno set if it fails. */

/* Opens an empty file in memory. */
int shmvec_memory_file(const char *name);
/* Gives a part of such a file its pages. */
int shmvec_commit(int descriptor, int64_t offset, int64_t size);
/* Takes them back, so that it holds zeros there. */
int shmvec_uncommit(int descriptor, int64_t offset, int64_t size);
/* Opens the same file again, under a number above those of the standard streams. */
int shmvec_duplicate(int descriptor);

/* How many cores this thread may run on. */
int32_t shmvec_cores(void);

/* A shared mapping of a whole file, or 0 with errno set. */
uintptr_t shmvec_map(int descriptor, size_t size);
/* Another, of any size, of the file that is mapped from `address` on. It needs no descriptor. */
uintptr_t shmvec_map_again(uintptr_t address, size_t size);
void shmvec_unmap(uintptr_t address, size_t size);

/* These take whole pages. */

/* A private mapping with the same contents, or 0 if there is no room. */
uintptr_t shmvec_copy_pages(uintptr_t source, size_t size);
/* Writes only the pages that differ, so that the others stay shared with forked children. */
void shmvec_update_pages(uintptr_t copy, uintptr_t source, size_t size);
/* Puts a copy in the place of other pages. If Linux refuses, they stay, and the copy is unmapped.
 */
void shmvec_move_pages(uintptr_t copy, uintptr_t target, size_t size);
/* Puts private, zeroed pages in the place of mapped ones. They take no memory until written. */
void shmvec_blank_pages(uintptr_t address, size_t size);

/* For a Python worker. When the lifeline's write end closes, a signal interrupts the process,
 * shmvec_orphaned turns true, and SIGKILL follows in a second. Returns 0, or -1 with errno set. */
int shmvec_watch_parent(int lifeline);
bool shmvec_orphaned(void);

/* Binding: end */

#endif
