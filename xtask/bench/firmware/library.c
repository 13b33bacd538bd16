/* The job as the library of the plan, which has one task. */
#include "job.h"
#include "node.h"

#define SAMPLE_NS (1000000000 / RATE)
#define PERIOD_NS ((int32_t)NODE_RESULTS_PERIOD_NS)

_Static_assert(sizeof(node_sensor_tuple_t) == sizeof(int16_t), "a tuple is its counts");

void job_start(void) {
    node_start();
}

static bool take_turn(int64_t now_ns) {
    bool has_ended = node_run_results(now_ns);
    for (node_results_result_t row; node_take_results(&row);) report(row.time_ns, row.rms, row.peak, row.active);
    return has_ended;
}

/* Each turn gets the samples of its period as one block. */
void job_run(const int16_t *counts, size_t length) {
    int64_t now_ns = 0;
    /* How long ago the next sample was taken. */
    int32_t age_ns = 0;
    for (size_t taken = 0; taken < length; now_ns += PERIOD_NS, age_ns += PERIOD_NS) {
        size_t count = (age_ns + SAMPLE_NS) / SAMPLE_NS;
        if (count >= length - taken) {
            count = length - taken;
            node_stop((int64_t)length * SAMPLE_NS);
        }
        node_pushall_sensor((const node_sensor_tuple_t *)counts + taken, count);
        taken += count;
        age_ns -= count * SAMPLE_NS;
        take_turn(now_ns);
    }
    while (!take_turn(now_ns)) now_ns += PERIOD_NS;
}

bool job_is_whole(void) {
    node_counts_t counts;
    return !node_counts(&counts);
}
