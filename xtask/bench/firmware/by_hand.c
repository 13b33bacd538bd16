/* The job with CMSIS-DSP, in f32, or with -DDOUBLE in f64. It knows that no sample is missing, and counts nothing. */
#include <math.h>

#include "arm_math.h"
#include "job.h"

#ifdef DOUBLE
typedef float64_t real;
#define DSP(name) arm_##name##_f64
#define FROM_Q15 arm_q15_to_f64
#define SQRT sqrt
#else
typedef float32_t real;
#define DSP(name) arm_##name##_f32
#define FROM_Q15 arm_q15_to_float
#define SQRT sqrtf
#endif

/* The longest block that keeps the plan's delay of 50 ms, and the window. */
#define BLOCK 160
#define WINDOW 320
#define WINDOW_NS 100000000
/* The windows after the first for which a condition has to hold. */
#define SET_AFTER 2
#define CLEAR_AFTER 2

/* A Butterworth band-pass of order 2 from 10 Hz to 1 kHz. Its gain turns Q15 into g, at 256 counts to a g. */
#define GAIN (128 * 0.4113646373672785)
static const real SECTIONS[2][5] = {
    {GAIN, 2 * GAIN, GAIN, -0.45695328555584364, -0.2117293533410944},
    {1, -2, 1, 1.9722335009416505, -0.97261872875421},
};

static DSP(biquad_cascade_df2T_instance) filter;
static real states[2][2], block[BLOCK], squares, peak;
static bool is_settled, rough;
static int filled, held;
static int64_t window_end;

void job_start(void) {
    DSP(biquad_cascade_df2T_init)(&filter, 2, SECTIONS[0], states[0]);
}

/* As if `x` had been there for ever, so that gravity is no step. */
static void settle(real x) {
    for (int place = 0; place < 2; place++) {
        const real *c = SECTIONS[place];
        real y = x * (c[0] + c[1] + c[2]) / (1 - c[3] - c[4]);
        states[place][0] = y - c[0] * x;
        states[place][1] = c[2] * x + c[4] * y;
        x = y;
    }
    is_settled = true;
}

static void take(const int16_t *counts) {
    real power, largest;
    FROM_Q15(counts, block, BLOCK);
    if (!is_settled) settle(block[0]);
    DSP(biquad_cascade_df2T)(&filter, block, block, BLOCK);
    DSP(power)(block, BLOCK, &power);
    DSP(absmax_no_idx)(block, BLOCK, &largest);
    squares += power;
    if (largest > peak) peak = largest;
    if ((filled += BLOCK) < WINDOW) return;

    real rms = SQRT(squares / WINDOW);
    held = (rough ? rms < (real)0.3 : rms > (real)0.5) ? held + 1 : 0;
    if (held > (rough ? CLEAR_AFTER : SET_AFTER)) {
        rough = !rough;
        held = 0;
    }
    report(window_end += WINDOW_NS, rms, peak, rough);
    squares = peak = filled = 0;
}

void job_run(const int16_t *counts, size_t length) {
    for (size_t taken = 0; taken + BLOCK <= length; taken += BLOCK) take(counts + taken);
}

bool job_is_whole(void) {
    return true;
}
