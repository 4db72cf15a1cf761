/* On AVR the constant tables are in RAM too. */
#ifdef __AVR__
#include <avr/io.h>
#if defined(RAMSTART) && RAMEND - RAMSTART + 1 < @least_avr_ram@
#error "This controller needs over @least_avr_ram@ bytes of RAM on AVR, more than this chip has. See --frozen and --ram."
#endif
#endif
