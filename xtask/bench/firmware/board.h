/* QEMU's mps2-an386. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define TIMER 0x40000000u

/* The program. */
void run(void);

/* Prints a line of four numbers. */
void print(const uint64_t words[4]);

/* It counts up at 25 MHz, and wraps. */
static inline uint32_t ticks(void) {
    return ~REGISTER(TIMER + 4);
}
