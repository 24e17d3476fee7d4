#include "cpu.h"

#include <stddef.h>

const char *shmvec_instruction_set(int index) {
#define INSTRUCTION_SET(name, usable)                                                              \
    if ((usable) && index-- == 0) {                                                                \
        return name;                                                                               \
    }
#include "instruction_sets.inc" /* which CMake writes from instruction_sets.json */
    return NULL;
}
