/* For a kernel with several agents in each env.
 *
 * Agents come in teams. Each field of the action names a team, and its first axis counts the
 * team's agents. The observation and the info have fields under the same names. The observation
 * also has a record for each agent, in which the kernel gives that agent's reward and flags. */
#ifndef SHMVEC_AGENTS_H
#define SHMVEC_AGENTS_H

#include "kernel.h"

/* In `step`, the reward and the two flags are zero on entry. */
typedef struct shmvec_agent {
    double reward;
    bool terminated, truncated; /* after either, the agent is absent */
    /* Whether it takes part in this result. In `reset` it starts true, and may be cleared for an
     * agent that joins later. In `step` it says whose action counts, and is set to let one join. */
    bool present;
    bool acting; /* the runtime's: present, and not ended */
    uint32_t unused;
} shmvec_agent;

/* The observation's field for an array of shmvec_agent: SHMVEC_AGENTS(Obs, agents) */
#define SHMVEC_AGENTS(Struct, member_)                                                             \
    {.member = #member_,                                                                           \
     .offset = offsetof(Struct, member_),                                                          \
     .size = sizeof(((Struct *)0)->member_),                                                       \
     .type = _Generic(((Struct *)0)->member_[0], shmvec_agent: SHMVEC_UINT8),                      \
     .is_array = 1,                                                                                \
     .flags = SHMVEC_AGENT_RECORDS}

/* The rest is the runtime's part, before and after a kernel's `reset` and `step`. */

static inline void shmvec_seat_agents_(shmvec_agent *agents, uint32_t count, bool all) {
    for (shmvec_agent *agent = agents; agent < agents + count; agent++) {
        *agent = (shmvec_agent){.present = all || agent->acting};
    }
}

/* The env's own flags go to all that are present. Returns whether any agent is left. */
static inline bool shmvec_settle_agents_(shmvec_agent *agents, uint32_t count, bool terminated,
                                         bool truncated) {
    bool any_left = false;
    for (shmvec_agent *agent = agents; agent < agents + count; agent++) {
        agent->terminated = agent->present & (agent->terminated | terminated);
        agent->truncated = agent->present & (agent->truncated | truncated);
        agent->acting = agent->present & !agent->terminated & !agent->truncated;
        any_left |= agent->acting;
    }
    return any_left;
}

#endif
