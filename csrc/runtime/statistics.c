#include "statistics.h"

#include "os.h"
#include "span.h"

static double clock_seconds(void) {
    return (double)shmvec_now_ns() * 1e-9;
}

void shmvec_start_episodes(span *of, const int32_t *positions, int32_t count) {
    const shmvec_recorder *recorder = &of->envs->recorder;
    if (!recorder->statistics) {
        return;
    }
    double now = clock_seconds();
    for (const int32_t *i = positions; i < positions + count; i++) {
        recorder->statistics[of->first + *i].current = (shmvec_episode){.seconds = now};
    }
}

/* Python's `total += reward`, from a total of 0.0, under NumPy's promotion rules. */
static void add_reward(shmvec_number *total, double reward, uint8_t kind) {
    if (kind == SHMVEC_NP_FLOAT64 ||
        (kind == SHMVEC_NP_FLOAT32 && total->kind == SHMVEC_PY_FLOAT)) {
        total->kind = kind;
    }
    if (total->kind == SHMVEC_NP_FLOAT32) {
        total->value = (float)total->value + (float)reward;
    } else {
        total->value += reward;
    }
}

void shmvec_count_rewards(span *of) {
    const shmvec_recorder *recorder = &of->envs->recorder;
    if (!recorder->statistics) {
        return;
    }
    const shmvec_block *block = &of->block;
    shmvec_statistics *statistics = recorder->statistics + of->first;
    for (int32_t i = 0; i < block->count; i++) {
        add_reward(&statistics[i].current.total, block->reward[i], block->reward_kind[i]);
        statistics[i].current.length++;
    }
}

void shmvec_finish_episodes(span *of, const int32_t *positions, int32_t count) {
    const shmvec_recorder *recorder = &of->envs->recorder;
    if (!recorder->statistics) {
        return;
    }
    double *total = OUTCOME(of, double, recorder->total);
    int64_t *length = OUTCOME(of, int64_t, recorder->length);
    double *seconds = OUTCOME(of, double, recorder->seconds);
    size_t bytes = 8 * (size_t)of->block.count;
    memset(total, 0, bytes);
    memset(length, 0, bytes);
    memset(seconds, 0, bytes);

    double now = count > 0 ? clock_seconds() : 0;
    for (const int32_t *i = positions; i < positions + count; i++) {
        size_t env = of->first + *i;
        shmvec_statistics *statistics = &recorder->statistics[env];
        shmvec_episode episode = statistics->current;
        episode.seconds = (double)(int64_t)((now - episode.seconds) * 1e6 + 0.5) / 1e6;
        statistics->current.seconds = now;

        total[*i] = episode.total.value;
        length[*i] = episode.length;
        seconds[*i] = episode.seconds;
        OUTCOME(of, uint8_t, recorder->kind)[*i] = (uint8_t)episode.total.kind;
        note_kind(of, episode.total.kind);
        if (recorder->history_length > 0) {
            recorder->history[env * recorder->history_length +
                              statistics->finished % recorder->history_length] = episode;
        }
        statistics->finished++;
    }
}
