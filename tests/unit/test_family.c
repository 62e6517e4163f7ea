#include "unit.h"

#include "device/family.h"

static void chips_have_the_traits_of_their_family(void **state) {
  (void)state;
  static const struct {
    uint16_t id;
    bool is_max, lacks_xmx, is_integrated;
  } chips[] = {
      {0x0bd5, true, false, false},  /* Max 1550 */
      {0x0bd4, true, true, false},   /* Max 1550VG */
      {0x0b69, true, false, false},  /* Max 1450 */
      {0x0be0, true, false, false},  /* known to the out-of-tree i915 only */
      {0x4905, false, false, false}, /* DG1 */
      {0x4c8a, false, false, true},  /* Rocket Lake */
      {0x56c0, false, false, false}, /* Flex 170 */
      {0x64a0, false, false, true},  /* Lunar Lake */
      {0x674c, false, false, false}, /* Crescent Island */
      {0x7d41, false, true, true},   /* Arrow Lake U */
      {0x7d51, false, false, true},  /* Arrow Lake H */
      {0x7d55, false, true, true},   /* Meteor Lake H */
      {0x7d67, false, true, true},   /* Arrow Lake S */
      {0x7dd1, false, false, true},  /* Arrow Lake H */
      {0xe20b, false, false, false}, /* Arc B580 */
  };
  for (size_t i = 0; i < IGPU_COUNT(chips); i++) {
    const struct igpu_device device = {.address = "0000:00:02.0",
                                       .device_id = chips[i].id};
    if (igpu_is_max(&device) != chips[i].is_max ||
        igpu_lacks_listed_xmx(&device) != chips[i].lacks_xmx ||
        igpu_is_integrated(&device) != chips[i].is_integrated)
      fail_msg("wrong traits for %04x", chips[i].id);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(chips_have_the_traits_of_their_family)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
