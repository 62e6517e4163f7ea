#include "unit.h"

#include "sources/clients/usage.h"

#include <math.h>

/* A counter may read too low, and later catches up. Some reads are missed. */
static void work_is_counted_once_whatever_the_counter_does(void **state) {
  (void)state;
  uint64_t seed = unit_seed();
  for (int round = 0; round < 200; round++) {
    const uint32_t per_s = round % 2 ? 19200000 : 1000000000;
    struct igpu_fdinfo info = {
        .in_ticks = round % 2, .classes = 1, .by_class[0].engines = 2};
    struct igpu_timeline timeline = {.first_ns = IGPU_NS_PER_S};
    struct igpu_meter meter = {0};
    uint64_t truth = 0;
    double counted = 0;
    for (int read = 0; read < 100; read++) {
      const bool is_end = read == 0 || read == 99;
      const bool dips = !is_end && unit_random(&seed, 5) == 0;
      truth += read ? unit_random(&seed, 2 * per_s) : 0;
      info.by_class[0].busy = dips ? truth / 2 : truth;
      timeline.was_suspended = unit_random(&seed, 9) == 0;
      info.by_class[0].clock =
          per_s + (timeline.was_suspended ? 0 : info.by_class[0].clock);
      timeline.previous_ns = timeline.now_ns;
      timeline.now_ns = ++timeline.read_number * IGPU_NS_PER_S;
      const struct igpu_stamp now = {.ns = timeline.now_ns};
      struct igpu_usage usage;
      if (!is_end && unit_random(&seed, 7) == 0) {
        igpu_meter_skip(&meter, &timeline, 0, &usage);
      } else {
        igpu_timeline_calibrate(&timeline, &info, now);
        igpu_meter_read(&meter, &timeline, &info, now, 0, &usage);
      }
      counted += usage.work[0];
      assert_true(counted <= (double)truth);
      assert_true(isfinite(usage.share[0]) && usage.share[0] >= 0);
    }
    assert_int_equal(counted, truth);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(work_is_counted_once_whatever_the_counter_does)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
