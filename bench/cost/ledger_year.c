/* ledger_year FILE MINUTES: fills an empty file, with the plugin's own code, as
 * a year of jobs of that length would. They go round the GPUs and users. */
#include "ledger/database.h"

#include <stdio.h>

enum {
  JOBS_A_DAY = 1000,
  DAYS = 365,
  GPUS = 8,
  USERS = 50,
  FIRST_JOB = 1000000
};
#define DAY_NS (86400 * IGPU_NS_PER_S)
#define START_NS (INT64_C(1767225600) * (int64_t)IGPU_NS_PER_S) /* 2026 */

static bool add_job(struct igpu_ledger_batch *batch, unsigned job,
                    uint64_t length_ns) {
  struct igpu_device device = {0};
  char id[16], user[16];
  snprintf(device.address, sizeof device.address, "0000:%02x:00.0", job % GPUS);
  snprintf(id, sizeof id, "%u", FIRST_JOB + job);
  snprintf(user, sizeof user, "%u", 1000 + job % USERS);
  const uint64_t since_ns = job * (DAY_NS / JOBS_A_DAY);
  /* SQLite would store a whole number in fewer bytes. */
  const double held_s = igpu_seconds(length_ns) + 0.123;
  struct igpu_ledger_use uses[] = {
      {IGPU_SCOPE_JOB, id, since_ns, held_s, held_s / 2, held_s * 150, 8e9},
      {IGPU_SCOPE_USER, user, since_ns, held_s, held_s / 2, held_s * 150, 8e9},
      {IGPU_SCOPE_DEVICE, "", since_ns, 0, 0.123, held_s * 30, 0}};
  return igpu_ledger_batch_add(
      batch,
      &(struct igpu_ledger_post){
          .device = &device,
          .until_ns = since_ns + length_ns,
          .uses = &(struct igpu_ledger_uses){uses, IGPU_COUNT(uses), 0},
          .marks = &(struct igpu_ledger_marks){0}},
      START_NS);
}

int main(int count, char **arguments) {
  if (count != 3)
    return 2;
  const uint64_t length_ns =
      strtoull(arguments[2], NULL, 10) * 60 * IGPU_NS_PER_S;
  struct igpu_ledger_database database = {0};
  struct igpu_ledger_batch batch = {0};
  bool is_good = true;
  for (unsigned job = 0; is_good && job < DAYS * JOBS_A_DAY; job++) {
    is_good = add_job(&batch, job, length_ns);
    if ((job + 1) % 40 != 0)
      continue;
    is_good = is_good &&
              igpu_ledger_database_open(&database, arguments[1]) == 0 &&
              igpu_ledger_database_write(&database, &batch, false) == 0;
    igpu_ledger_database_close(&database);
    igpu_ledger_batch_clear(&batch);
  }
  igpu_ledger_batch_clear(&batch);
  return !is_good;
}
