/* The ledger's rows, through its interface and real files. A request for a
 * write stands in for the period. */
#include "ledger/batch.h"
#include "ledger/schema.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <fcntl.h>
#include <math.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_NAME "usage.db"
#define REQUEST FILE_NAME IGPU_LEDGER_SYNC_SUFFIX
#define HOUR_NS (3600 * IGPU_NS_PER_S)
#define AWAIT(condition)                                                       \
  for (int tries = 0; !(condition); usleep(1000))                              \
  assert_true(++tries < 60000)

enum { NOBODY = 65534, RESUMED = 1, AT_REST = 2 };

static struct igpu_device device;
static struct igpu_ledger *ledger;
static struct igpu_sink sink;
static char folder[32];
static struct igpu_ledger_mark mark = {
    UINT64_MAX, IGPU_CLASS_VIDEO, 0, 0.5, true, 2};

/* The first column of the first row, as text. */
static const char *sql(const char *text) {
  static char result[256];
  sqlite3 *db = NULL;
  sqlite3_stmt *query = NULL;
  assert_int_equal(sqlite3_open(FILE_NAME, &db), SQLITE_OK);
  sqlite3_busy_timeout(db, 60000);
  assert_int_equal(sqlite3_prepare_v2(db, text, -1, &query, NULL), SQLITE_OK);
  const int step = sqlite3_step(query);
  assert_true(step == SQLITE_ROW || step == SQLITE_DONE);
  const char *value = (const char *)sqlite3_column_text(query, 0);
  snprintf(result, sizeof result, "%s", value ? value : "NULL");
  sqlite3_finalize(query);
  sqlite3_close(db);
  return result;
}

static void assert_used(const char *seconds) {
  assert_string_equal(sql("SELECT sum(used_s) FROM usage"), seconds);
}

static void post_use(struct igpu_ledger_use use, unsigned flags) {
  use.since_ns = igpu_now_ns();
  assert_true(igpu_ledger_post(
      ledger, &(struct igpu_ledger_post){
                  .device = &device,
                  .until_ns = use.since_ns,
                  .uses = &(struct igpu_ledger_uses){&use, 1, 1},
                  .marks = &(struct igpu_ledger_marks){&mark, 1, 1},
                  .has_resumed = flags & RESUMED,
                  .is_at_rest = flags & AT_REST}));
}

/* The mark follows what is charged. */
static void post(unsigned used_s, unsigned flags) {
  mark.busy += used_s;
  post_use((struct igpu_ledger_use){IGPU_SCOPE_JOB, "7", 0, 1, used_s, NAN, 1},
           flags);
}

static void request(void) {
  const int fd = open(REQUEST, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  assert_int_equal(futimens(fd, NULL), 0);
  close(fd);
}

static void await_answer(void) { AWAIT(access(REQUEST, F_OK) < 0); }

static void write_now(void) {
  request();
  await_answer();
}

static bool has_logged(size_t count) {
  igpu_ledger_report(ledger, &sink);
  return sink.messages.count >= count;
}

static void await_message(size_t count, const char *words) {
  AWAIT(has_logged(count));
  assert_int_equal(sink.messages.count, count);
  const char *text = sink.messages.items[count - 1].text;
  assert_string_equal(strstr(text, words) ? words : text, words);
}

static struct igpu_ledger_past start(unsigned days) {
  static struct igpu_ledger_past past;
  free(past.marks.items);
  ledger = igpu_ledger_new(FILE_NAME, days);
  AWAIT(igpu_ledger_resume(ledger, &device, &past));
  write_now();
  return past;
}

static void end_ledger(void) {
  igpu_ledger_end(ledger, igpu_now_ns() + 60 * IGPU_NS_PER_S, &sink);
  igpu_ledger_free(ledger);
}

static int set_up(void **state) {
  (void)state;
  device = (struct igpu_device){.address = "0000:03:00.0", .binding = 5};
  mark.busy = 0;
  stpcpy(folder, "/tmp/ledger-XXXXXX");
  assert_int_equal(chdir(mkdtemp(folder)), 0);
  assert_false(start(400).exists);
  return 0;
}

static int tear_down(void **state) {
  (void)state;
  end_ledger();
  igpu_sink_release(&sink);
  sink = (struct igpu_sink){0};
  unlink(FILE_NAME);
  unlink(FILE_NAME IGPU_LEDGER_LOCK_SUFFIX);
  unlink(FILE_NAME ".damaged-1");
  return rmdir(folder);
}

static void use_is_spread_over_its_hours(void **state) {
  (void)state;
  struct igpu_ledger_use use = {IGPU_SCOPE_JOB, "7", HOUR_NS / 4, 3, 6, NAN, 9};
  const struct igpu_ledger_post sent = {
      .device = &device,
      .until_ns = HOUR_NS * 7 / 4,
      .uses = &(struct igpu_ledger_uses){&use, 1, 1},
      .marks = &(struct igpu_ledger_marks){0}};
  struct igpu_ledger_batch batch = {0};
  for (int i = 0; i < 100; i++)
    assert_true(igpu_ledger_batch_add(&batch, &sent, HOUR_NS * 21 / 2));
  const struct igpu_ledger_rows *rows = &batch.items[0].rows;
  static const double used_s[] = {100, 400, 100};
  assert_int_equal(rows->count, 3);
  for (unsigned i = 0; i < 3; i++) {
    const struct igpu_ledger_row *row = &rows->items[i];
    assert_int_equal(row->hour, (10 + i) * 3600);
    assert_true(fabs(row->used_s - used_s[i]) < 1e-9);
    assert_true(fabs(row->held_s - used_s[i] / 2) < 1e-9);
    assert_true(isnan(row->joules) && row->peak_memory_bytes == 9);
  }
  igpu_ledger_batch_clear(&batch);
}

static void sums_add_and_null_lasts_until_measured(void **state) {
  (void)state;
  static const double values[] = {NAN, 5, NAN, 2};
  static const char *const expected[] = {"1.0 NULL NULL", "2.0 5.0 5",
                                         "3.0 5.0 5", "4.0 7.0 5"};
  for (size_t i = 0; i < IGPU_COUNT(values); i++) {
    post_use((struct igpu_ledger_use){IGPU_SCOPE_POD, "'\xff\n", 0, 1, NAN,
                                      values[i], values[i]},
             RESUMED | AT_REST);
    write_now();
    assert_string_equal(
        sql("SELECT sum(held_s) || ' ' || quote(sum(joules)) || ' ' ||"
            " quote(max(peak_memory_bytes)) FROM usage"
            " WHERE kind = 'pod' AND hex(name) = '27FF0A'"),
        expected[i]);
  }
  assert_used("NULL");
}

static void the_devices_use_is_unattributed(void **state) {
  (void)state;
  post_use((struct igpu_ledger_use){.kind = IGPU_SCOPE_DEVICE},
           RESUMED | AT_REST);
  write_now();
  assert_string_equal(sql("SELECT kind || name || gpu FROM usage"),
                      "unattributed0000:03:00.0");
}

static void a_run_resumes_from_the_last(void **state) {
  (void)state;
  const uint64_t before_ns = igpu_now_ns();
  post(3, 0);
  end_ledger();
  const struct igpu_ledger_past past = start(400);
  assert_true(past.exists && past.has_ended);
  assert_true(past.until_ns >= before_ns && past.until_ns <= igpu_now_ns());
  assert_int_equal(past.marks.count, 1);
  const struct igpu_ledger_mark *kept = past.marks.items;
  assert_true(kept->client == UINT64_MAX && kept->class == IGPU_CLASS_VIDEO &&
              kept->busy == 3 && kept->advance_s == 0.5 && kept->is_guess &&
              kept->engines == 2);
  assert_string_equal(sql("SELECT has_ended FROM gpus"), "0");
  assert_used("3.0");
}

static void marks_end_with_the_binding_and_the_boot(void **state) {
  (void)state;
  post(3, RESUMED);
  end_ledger();
  device.binding++;
  struct igpu_ledger_past past = start(400);
  assert_true(past.exists && past.until_ns && !past.marks.count);
  end_ledger();
  device.binding--;
  sql("UPDATE gpus SET boot_id = 'another'");
  past = start(400);
  assert_true(past.exists && !past.until_ns && !past.marks.count);
}

static void nothing_is_written_before_the_resume(void **state) {
  (void)state;
  post(3, RESUMED);
  end_ledger();
  ledger = igpu_ledger_new(FILE_NAME, 400);
  post(4, AT_REST);
  AWAIT(strcmp(sql("SELECT has_ended FROM gpus"), "0") == 0);
  assert_string_equal(sql("SELECT busy FROM marks"), "3");
  assert_used("3.0");
  post(1, RESUMED | AT_REST);
  write_now();
  assert_string_equal(sql("SELECT busy FROM marks"), "8");
  assert_used("8.0");
}

static void a_request_waits_for_a_later_post(void **state) {
  (void)state;
  post(1, RESUMED);
  request();
  usleep(50000);
  post(2, RESUMED);
  AWAIT((post(0, RESUMED), access(REQUEST, F_OK) < 0));
  assert_used("3.0");
}

/* A reader holds up the first request's write after it has taken the posts. */
static void a_request_during_a_write_gets_another(void **state) {
  (void)state;
  sqlite3 *reader = NULL;
  sqlite3_open(FILE_NAME, &reader);
  sqlite3_exec(reader, "BEGIN; SELECT * FROM ledger", NULL, NULL, NULL);
  post(1, RESUMED | AT_REST);
  request();
  usleep(100000);
  post(2, RESUMED | AT_REST);
  request();
  sqlite3_close(reader);
  await_answer();
  assert_used("3.0");
}

static void meet_failure(const char *words) {
  post(1, RESUMED | AT_REST);
  request();
  await_message(1, words);
  post(2, RESUMED | AT_REST);
  assert_int_equal(access(REQUEST, F_OK), 0);
}

static void recover(void) {
  write_now();
  await_message(2, "working again");
  assert_used("3.0");
  assert_string_equal(sql("SELECT busy FROM marks"), "3");
}

static void a_locked_file_loses_nothing(void **state) {
  (void)state;
  sqlite3 *other = NULL;
  sqlite3_open(FILE_NAME, &other);
  assert_int_equal(sqlite3_exec(other, "BEGIN EXCLUSIVE", NULL, NULL, NULL), 0);
  meet_failure("another program has it locked");
  sqlite3_close(other);
  recover();
}

static void a_full_disk_loses_nothing(void **state) {
  (void)state;
  struct rlimit limit;
  getrlimit(RLIMIT_FSIZE, &limit);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){6000, limit.rlim_max});
  meet_failure("File too large");
  setrlimit(RLIMIT_FSIZE, &limit);
  recover();
}

static void a_read_only_file_loses_nothing(void **state) {
  (void)state;
  chmod(FILE_NAME, 0400);
  meet_failure("read-only");
  chmod(FILE_NAME, 0600);
  recover();
}

static void a_read_only_folder_loses_nothing(void **state) {
  (void)state;
  end_ledger();
  chmod(".", 0500);
  ledger = igpu_ledger_new(FILE_NAME, 400);
  post(1, RESUMED | AT_REST);
  await_message(1, "read-only");
  post(2, RESUMED | AT_REST);
  chmod(".", 0700);
  recover();
}

static void damage_at_a_later_write_keeps_what_is_pending(void **state) {
  (void)state;
  post(1, RESUMED | AT_REST);
  write_now();
  assert_int_equal(truncate(FILE_NAME, 8192), 0);
  post(2, RESUMED | AT_REST);
  write_now();
  await_message(1, "set aside as usage.db.damaged-1");
  assert_used("2.0");
}

/* While a reader has it open, new pages stay in the log. */
static void a_write_ahead_log_is_no_damage(void **state) {
  (void)state;
  sqlite3 *other = NULL;
  sqlite3_open(FILE_NAME, &other);
  sqlite3_busy_timeout(other, 60000);
  assert_int_equal(
      sqlite3_exec(other, "PRAGMA journal_mode = WAL; CREATE TABLE own (a)",
                   NULL, NULL, NULL),
      SQLITE_OK);
  post(1, RESUMED | AT_REST);
  write_now();
  sqlite3_close(other);
  assert_false(has_logged(1));
  assert_used("1.0");
}

static void a_deleted_file_is_begun_anew(void **state) {
  (void)state;
  post(1, RESUMED | AT_REST);
  write_now();
  unlink(FILE_NAME);
  post(2, RESUMED | AT_REST);
  write_now();
  assert_used("2.0");
  assert_false(has_logged(1));
}

static void a_second_run_does_not_charge_the_overlap(void **state) {
  (void)state;
  struct igpu_ledger *first = ledger, *second = igpu_ledger_new(FILE_NAME, 400);
  ledger = second;
  await_message(1, "another collectd");
  post(1, AT_REST);
  ledger = first;
  post(1, RESUMED | AT_REST);
  end_ledger();
  ledger = second;
  end_ledger();
  start(400);
  assert_used("1.0");
}

/* A row for each of `count` hours, the last of them `age` hours ago. */
static void add_hours(unsigned count, unsigned age) {
  char text[400];
  snprintf(text, sizeof text,
           "WITH RECURSIVE n(i) AS (VALUES (0) UNION SELECT i + 1 FROM n"
           " LIMIT %u) INSERT INTO usage (kind, name, gpu, hour) SELECT 'job',"
           " '', '', (strftime('%%s') / 3600 - %u - i) * 3600 FROM n",
           count, age);
  sql(text);
}

static long rows_after_pruning(unsigned days) {
  post(0, RESUMED);
  end_ledger();
  ledger = igpu_ledger_new(FILE_NAME, days);
  AWAIT(strcmp(sql("SELECT has_ended FROM gpus"), "0") == 0);
  return strtol(sql("SELECT count(*) FROM usage WHERE name = ''"), NULL, 10);
}

static void old_rows_are_deleted(void **state) {
  (void)state;
  add_hours(200, 0);
  const double kept = (double)rows_after_pruning(3);
  assert_true(kept >= 72 && kept <= 74);
}

static void a_leap_of_the_clock_deletes_nothing(void **state) {
  (void)state;
  add_hours(200, 10 * 365 * 24);
  assert_int_equal(rows_after_pruning(30), 200);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  /* Nothing is read-only to root. */
  if (geteuid() == 0 && setuid(NOBODY) < 0)
    return 77;
  const struct CMUnitTest tests[] = {
      TEST(use_is_spread_over_its_hours),
      TEST(sums_add_and_null_lasts_until_measured),
      TEST(the_devices_use_is_unattributed),
      TEST(a_run_resumes_from_the_last),
      TEST(marks_end_with_the_binding_and_the_boot),
      TEST(nothing_is_written_before_the_resume),
      TEST(a_request_waits_for_a_later_post),
      TEST(a_request_during_a_write_gets_another),
      TEST(a_locked_file_loses_nothing),
      TEST(a_full_disk_loses_nothing),
      TEST(a_read_only_file_loses_nothing),
      TEST(a_read_only_folder_loses_nothing),
      TEST(damage_at_a_later_write_keeps_what_is_pending),
      TEST(a_write_ahead_log_is_no_damage),
      TEST(a_deleted_file_is_begun_anew),
      TEST(a_second_run_does_not_charge_the_overlap),
      TEST(old_rows_are_deleted),
      TEST(a_leap_of_the_clock_deletes_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
