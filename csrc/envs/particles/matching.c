#include "matching.h"

/* The Hungarian method, by shortest augmenting paths. Prices on the places and gains of the agents
 * keep every reduced cost at or above zero. Place `count` is where a new agent starts. */
static void pair_up(int count, const double costs[count][count], int *owners) {
    double gains[MOST_BODIES] = {0}, prices[MOST_BODIES + 1] = {0};
    for (int place = 0; place < count; place++) {
        owners[place] = -1;
    }
    for (int newcomer = 0; newcomer < count; newcomer++) {
        double slack[MOST_BODIES];
        int reached_from[MOST_BODIES], last = count;
        bool visited[MOST_BODIES + 1] = {false};
        owners[count] = newcomer;
        while (owners[last] >= 0) {
            const int agent = owners[last];
            int next = -1;
            visited[last] = true;
            for (int place = 0; place < count; place++) {
                if (!visited[place]) {
                    const double reduced = costs[agent][place] - gains[agent] - prices[place];
                    if (last == count || reduced < slack[place]) {
                        slack[place] = reduced;
                        reached_from[place] = last;
                    }
                    next = next < 0 || slack[place] < slack[next] ? place : next;
                }
            }
            const double change = slack[next];
            for (int place = 0; place <= count; place++) {
                if (visited[place]) {
                    gains[owners[place]] += change;
                    prices[place] -= change;
                } else {
                    slack[place] -= change;
                }
            }
            last = next;
        }
        for (; last != count; last = reached_from[last]) {
            owners[last] = owners[reached_from[last]];
        }
    }
}

/* np.sum of up to 128 numbers, which from eight on keeps eight partial sums. */
static double numpy_sum(const double *values, int count) {
    const int in_eights = count / 8 * 8;
    double parts[8] = {0};
    for (int i = 0; i < in_eights; i++) {
        parts[i % 8] += values[i];
    }
    double sum = ((parts[0] + parts[1]) + (parts[2] + parts[3])) +
                 ((parts[4] + parts[5]) + (parts[6] + parts[7]));
    for (int i = in_eights; i < count; i++) {
        sum += values[i];
    }
    return sum;
}

bool score_by_places(const World *world, const Point *places, double *rewards) {
    const int count = world->cast->agents.end;
    double costs[count][count], misses[MOST_BODIES];
    int owners[MOST_BODIES + 1];
    for (int agent = 0; agent < count; agent++) {
        for (int place = 0; place < count; place++) {
            costs[agent][place] = norm(world, minus(world->particles[agent].at, places[place]));
        }
    }
    pair_up(count, (const double (*)[count])costs, owners);

    bool all_there = true;
    for (int place = 0; place < count; place++) {
        const double miss = costs[owners[place]][place];
        misses[owners[place]] = miss < 2 ? miss : 2;
        all_there &= miss < 0.05;
    }
    const double reward = -(numpy_sum(misses, count) / count);
    for (int agent = 0; agent < count; agent++) {
        rewards[agent] = reward;
    }
    return all_there && world->params->terminate_on_success;
}
