/* What every unit test includes: cmocka, and seeded random numbers. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

/* The seed of a property test: $IGPU_SEED, or 1. It is printed for the log. */
static inline uint64_t unit_seed(void) {
  const char *text = getenv("IGPU_SEED");
  const uint64_t seed = text ? strtoull(text, NULL, 0) : 1;
  print_message("IGPU_SEED=%" PRIu64 "\n", seed);
  return seed;
}

/* A number below `bound`, from Knuth's 64-bit linear congruential generator. */
static inline uint32_t unit_random(uint64_t *state, uint32_t bound) {
  *state =
      *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (uint32_t)(*state >> 32) % bound;
}

#endif
