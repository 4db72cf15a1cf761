/* On AVR and the ESP8266 the constant tables are in RAM too. */
#ifdef __AVR__
#include <avr/io.h>
#if defined(RAMSTART) && RAMEND - RAMSTART + 1 < @ram_with_tables@
#error "This controller needs over @ram_with_tables@ bytes of RAM on AVR, more than this chip has. See --frozen and --ram."
#endif
#endif
#if (defined(ESP8266) || defined(ARDUINO_ARCH_ESP8266)) && 80 * 1024L < @ram_with_tables@
#error "This controller needs over @ram_with_tables@ bytes of RAM on an ESP8266, which has 80 KiB. See --frozen and --ram."
#endif
