/* The job of plans/sensor-node.toml, as job.c asks it of each rival. */
#include "board.h"

#define RATE 3200

void job_start(void);
/* Takes all of `counts` in blocks, as a DMA would bring them. */
void job_run(const int16_t *counts, size_t length);
/* Whether it has lost nothing. */
bool job_is_whole(void);

/* Of job.c: takes a result. */
void report(int64_t time_ns, double rms, double peak, bool rough);
