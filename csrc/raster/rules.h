/* Where pygame, and older versions of pygame-ce, set other pixels than pygame-ce 2.5.8. */
#ifndef SHMVEC_RASTER_RULES_H
#define SHMVEC_RASTER_RULES_H

/* Bits, which combine. */
enum shmvec_older_rules {
    SHMVEC_UNJOINED_AALINES = 1,    /* draw.aalines draws each segment as a draw.aaline */
    SHMVEC_CLIPPED_LINES = 2,       /* draw.line first moves its ends onto the surface */
    SHMVEC_TRUNCATED_CROSSINGS = 4, /* draw.polygon rounds a row's ends towards zero... */
    SHMVEC_INTEGER_CROSSINGS = 8,   /* ...or, if this is set too, towards each edge's upper end */
};

#endif
