/* Joules that are held back among thousands of clients. */
#include "unit.h"

#include "sources/clients/held_energy.h"

enum { CLIENTS = 4000, SECONDS = 3000, SECOND_J = 100 };

static size_t count_weights(const struct igpu_bills *bills) {
  size_t count = 0;
  IGPU_EACH_BILL (bill, bills)
    count += bill->held_weights.count;
  return count;
}

/* The first client has a hidden job. All others but one come in the last tenth
 * of the time, and together the others keep one engine busy. */
static void a_crowd_is_paid_its_part_in_bounded_memory(void **state) {
  (void)state;
  static struct igpu_bill all[CLIENTS], *list[CLIENTS];
  for (size_t i = 0; i < CLIENTS; i++)
    list[i] = &all[i];
  all[0] = (struct igpu_bill){.memory_use = IGPU_MEMORY_ACTIVE,
                              .was_inactive = true,
                              .hiding_ns = IGPU_NS_PER_S};
  struct igpu_bills bills = {.items = list};
  struct igpu_held_energy held = {0};
  double rest_j = 0;
  for (uint64_t s = 1; s <= SECONDS; s++) {
    const struct igpu_period period = {.until_ns = (s + 1) * IGPU_NS_PER_S};
    const struct igpu_energy_span span = {.from_ns = s * IGPU_NS_PER_S,
                                          .until_ns = period.until_ns,
                                          .work_j = SECOND_J,
                                          .weight_s = 1};
    bills.count = s > SECONDS - SECONDS / 10 ? CLIENTS : 2;
    for (size_t i = 1; i < bills.count; i++)
      all[i].energy.weight_s = 1 / (double)(bills.count - 1);
    assert_true(igpu_held_energy_add(&held, &bills, span));
    assert_true(count_weights(&bills) <= IGPU_MOST_HELD_WEIGHTS + CLIENTS);
    rest_j += igpu_held_energy_release(&held, &bills, &period, s == SECONDS);
  }
  double paid_j = 0;
  IGPU_EACH_BILL (bill, &bills)
    paid_j += bill->energy.joules;
  assert_float_equal(paid_j, SECONDS * SECOND_J / 2.0, 0.1);
  assert_float_equal(rest_j, SECONDS * SECOND_J / 2.0, 0.1);
  assert_int_equal(count_weights(&bills), 0);
  free(held.items);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_crowd_is_paid_its_part_in_bounded_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
