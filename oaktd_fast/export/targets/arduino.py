"""A library for Arduino and PlatformIO, which always has the self-test."""

from oaktd_fast.export import folder
from oaktd_fast.export.targets import Order, Written

MARK = "library.properties"

# Of the common cores and the libraries that they bundle. A sketch would get one of these in place of PREFIX.h.
_HEADERS = """
    Arduino ArduinoAPI binary Client Common Compat HardwareCAN HardwareI2C HardwareSerial HardwareSerial_private
    HardwareSPI Interrupts IPAddress itoa new pgmspace pins_arduino PluggableUSB Print Printable Reset RingBuffer SERCOM
    Server Stream Tone Uart Udp USB USBAPI USBCore USBDesc variant WCharacter WInterrupts WMath WProgram WString
    WVariant delay pulse wiring wiring_analog wiring_constants wiring_digital wiring_private wiring_shift
    base64 cbuf cont coredecls Crypto debug Esp FreeRTOS FS i2s MD5Builder Schedule sdkconfig StreamString TZ Updater
    EEPROM HID SoftwareSerial SPI WiFi Wire
"""


def write(order: Order) -> Written:
    prefix = order.prefix
    for header in _HEADERS.split():
        if header.lower() == prefix.lower():  # as most file systems of Windows and macOS see it
            raise ValueError(f"prefix {prefix!r} would hide {header}.h, which Arduino's cores have; choose another")
    sketches = {f"{prefix}_control": "sketch.ino", f"{prefix}_self_test": "self_test.ino"}
    templates = {f"src/{prefix}.h": "oaktd.h", f"src/{prefix}.c": "oaktd.c"}
    examples = {f"examples/{name}/{name}.ino": template for name, template in sketches.items()}
    manifests = folder.manifests([MARK, "library.json"], order.out / "src", prefix)
    source = order._replace(tested=True).source()
    folder.write_all(order.out, source.render(templates | examples) | manifests)
    listing = f"{', '.join(templates)} and two examples"
    return Written(source, f"wrote a library for Arduino and PlatformIO in {order.out}: {listing}")
