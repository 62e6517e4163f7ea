/* rotate ADDRESS TURNS GROUP...
 *
 * Runs the sampler's rotation with turns of a few milliseconds, which the
 * product never does. Early on and at the end, it prints the bytes on the heap,
 * the open descriptors, and the reports and turns so far. */
#include "linux/files.h"
#include "sampler/rotation.h"

#include <err.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FIRST_TURNS = 20, TURN_US = 3000 };

static struct igpu_error error;

static void must(int code) {
  if (code < 0)
    errx(1, "%s", error.text);
}

static int count_entry(void *count, const struct dirent *entry) {
  (void)entry;
  ++*(int *)count;
  return 0;
}

/* Memory is taken once for a group's first reports. */
static bool has_settled(const struct igpu_rotation *rotation, long turn) {
  bool has = turn >= FIRST_TURNS;
  for (size_t group = 0; group < rotation->group_count; group++)
    has &= rotation->streamers[group][0].accumulator.tally.reports > 0;
  return has;
}

static void print_use(const struct igpu_rotation *rotation, long turn) {
  int descriptors = 0;
  uint64_t reports = 0;
  igpu_file_list(count_entry, &descriptors, "/proc/self/fd");
  for (size_t group = 0; group < rotation->group_count; group++)
    reports += rotation->streamers[group][0].accumulator.tally.reports;
  printf("%zu %d %" PRIu64 " %ld\n", mallinfo2().uordblks, descriptors, reports,
         turn);
}

int main(int argc, char **argv) {
  if (argc < 5 || argc > 3 + IGPU_MAX_GROUPS)
    errx(2, "usage: rotate ADDRESS TURNS GROUP GROUP...");
  struct igpu_wire_start start = {.period_ns = IGPU_NS_PER_MS / 2,
                                  .rotates = true};
  snprintf(start.address, sizeof start.address, "%s", argv[1]);
  for (int i = 3; i < argc; i++)
    snprintf(start.groups[start.group_count++], IGPU_NAME_SIZE, "%s", argv[i]);
  setenv("ZET_ENABLE_METRICS", "1", 1);
  setenv("NEO_CACHE_PERSISTENT", "0", 1);
  setvbuf(stdout, NULL, _IONBF, 0);

  static struct igpu_ze ze;
  static struct igpu_choices choices;
  static struct igpu_rotation rotation;
  must(igpu_ze_open(&ze, &start, &error));
  must(igpu_choose(&ze, &start, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED,
                   &choices, &error));
  must(igpu_rotation_init(&rotation, &ze, &choices, &start, &error));
  must(igpu_rotation_open(&rotation, &error));
  const long turns = strtol(argv[2], NULL, 10);
  bool has_printed = false;
  for (long turn = 1; turn <= turns; turn++) {
    usleep(TURN_US);
    must(igpu_streamer_drain(igpu_rotation_tiles(&rotation), &error));
    must(igpu_rotation_advance(&rotation, &error));
    if (turn == turns || (!has_printed && has_settled(&rotation, turn))) {
      print_use(&rotation, turn);
      has_printed = true;
    }
  }
  igpu_rotation_release(&rotation);
  igpu_choices_release(&choices);
  igpu_ze_close(&ze);
  return 0;
}
