# A thermostat on an ESP32, with a DS18B20 probe and solid-state relays. Copy this file, and change the pins.
# It needs a secrets.yaml with wifi_ssid, wifi_password, api_key and ota_password.
esphome:
  name: thermostat

esp32:
  board: esp32dev
  framework:
    type: esp-idf

external_components:
  - source: components

logger:
  level: INFO

wifi:
  ssid: !secret wifi_ssid
  password: !secret wifi_password
  reboot_timeout: 0s  # it goes on controlling without the network

api:
  encryption:
    key: !secret api_key
  reboot_timeout: 0s

ota:
  - platform: esphome
    password: !secret ota_password

one_wire:
  - platform: gpio
    pin: GPIO4

sensor:
  - platform: dallas_temp
    id: oaktd_probe
    update_interval: @probe_interval@ms
@further_sensors@
output:
@outputs@
climate:
  - platform: @platform@
    id: oaktd_thermostat
    name: Thermostat
    sensor: oaktd_probe
    default_target_temperature: @target@
@wiring@
button:
  - platform: template
    name: Forget what was learnt
    entity_category: config
    on_press:
      - lambda: id(oaktd_thermostat).forget();
