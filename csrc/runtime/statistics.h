/* What gymnasium.wrappers.RecordEpisodeStatistics records. */
#ifndef SHMVEC_STATISTICS_H
#define SHMVEC_STATISTICS_H

#include <shmvec/kernel.h>

/* Binding: begin */

typedef struct shmvec_episode {
    shmvec_number total; /* of the rewards */
    int64_t length;
    double seconds;
} shmvec_episode;

typedef struct shmvec_statistics {
    shmvec_episode current; /* `seconds` is the clock at its start */
    int64_t finished;
} shmvec_statistics;

/* All zeros unless the envs record statistics. */
typedef struct shmvec_recorder {
    shmvec_statistics *statistics; /* one per env */
    shmvec_episode *history;       /* a circular queue of `history_length` per env */
    int32_t history_length;
    size_t total, kind, length, seconds; /* columns in a slot of the outcome ring */
} shmvec_recorder;

/* Binding: end */

/* Each does nothing for envs that record no statistics. */
struct span;
void shmvec_start_episodes(struct span *of, const int32_t *positions, int32_t count);
void shmvec_count_rewards(struct span *of);
void shmvec_finish_episodes(struct span *of, const int32_t *positions, int32_t count);

#endif
