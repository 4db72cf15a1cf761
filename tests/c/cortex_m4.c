/* Start-up for QEMU's mps2-an386 board. newlib's semihosting does the rest. */
#include <stdint.h>
#include <stdlib.h>

void _start(void);

static void on_reset(void) {
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* CPACR: switch the floating-point unit on */
    __asm__ volatile("dsb\n isb");
    _start();
}

static void on_fault(void) { _Exit(101); }

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t stack;
    void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {0x20010000, on_reset, on_fault, on_fault};
