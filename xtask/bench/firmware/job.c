/* Runs a job on made-up samples, and prints its ticks of the timer, its stack and its results. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

#define SAMPLES (20 * RATE)
#define PAINT 0xDEADBEEFu

extern uint32_t stack_limit[];
extern struct {
    int16_t counts[SAMPLES];
    struct result {
        int64_t time_ns;
        double rms, peak;
        bool rough;
    } results[SAMPLES];
} outside;
static size_t reported;

void report(int64_t time_ns, double rms, double peak, bool rough) {
    outside.results[reported++] = (struct result){time_ns, rms, peak, rough};
}

/* The plan's own signal: gravity, noise, and a triangle of 200 Hz that is large in the second quarter of every 5.12 s. */
static void make_samples(void) {
    for (int n = 0; n < SAMPLES; n++) {
        int height = (n >> 12 & 3) == 1 ? 75 : 15;
        outside.counts[n] = 256 + height * (abs((n & 15) - 8) - 4) + ((n & 1023) * 40503 >> 7 & 15);
    }
}

void run(void) {
    uint32_t *frame, *deepest = stack_limit;
    make_samples();
    __asm__ volatile("mov %0, sp" : "=r"(frame));
    for (volatile uint32_t *word = stack_limit; word < frame; word++) *word = PAINT;
    job_start();
    uint32_t before = ticks();
    job_run(outside.counts, SAMPLES);
    uint32_t taken = ticks() - before;
    while (*deepest == PAINT) deepest++;

    print((uint64_t[]){SAMPLES, taken, 4 * (frame - deepest), job_is_whole()});
    for (const struct result *result = outside.results; result < outside.results + reported; result++) {
        uint64_t words[4] = {[3] = result->rough};
        memcpy(words, result, 3 * sizeof *words);
        print(words);
    }
}
