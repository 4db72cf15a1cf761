// Checks that this board and compiler give the answers that Python gave. Open the serial monitor.
#include <oaktd.h>

oaktd_@learner@ @learner@;

void setup() {
  Serial.begin(115200);
}

void loop() {
  Serial.println(oaktd_self_test(&@learner@) == OAKTD_OK ? "self-test passed" : "self-test FAILED");
  delay(2000);
}
