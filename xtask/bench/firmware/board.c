/* Starts the board, runs the program, and ends the emulator. QEMU has loaded all sections. */
#include "board.h"

#define UART 0x40004000u

extern uint32_t stack_top[];

void print(const uint64_t words[4]) {
    for (int place = 0; place < 4 * 17; place++) {
        int digit = place % 17;
        char space = place == 4 * 17 - 1 ? '\n' : ' ';
        while (REGISTER(UART + 4) & 1) {}
        REGISTER(UART) = digit == 16 ? space : "0123456789abcdef"[words[place / 17] >> (60 - 4 * digit) & 15];
    }
}

/* QEMU ends at a reset. */
static void stop(void) {
    REGISTER(0xE000ED0C) = 0x05FA0004;
    for (;;) {}
}

void reset(void) {
    /* Switches the FPU on. */
    REGISTER(0xE000ED88) |= 0xF << 20;
    __asm__ volatile("dsb; isb" ::: "memory");
    REGISTER(TIMER + 8) = UINT32_MAX;
    REGISTER(TIMER) = 1;
    REGISTER(UART + 16) = 16;
    REGISTER(UART + 8) = 1;
    run();
    stop();
}

/* Every fault becomes a hard fault. */
__attribute__((section(".vectors"), used)) static const void *const VECTORS[] = {stack_top, reset, stop, stop};
