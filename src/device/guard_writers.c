#include "device/guard_writers.h"

#include "linux/opener.h"

#include <string.h>

/* An open that is not confirmed by then has failed, unless it still waits. */
#define OPEN_NS IGPU_NS_PER_S
/* The same where /proc does not tell: another guard may hold it up for 4 s. */
#define UNSEEN_OPEN_NS (5 * IGPU_NS_PER_S)
/* How long a file counts as open if nothing can settle the doubt. */
#define DOUBT_NS (60 * IGPU_NS_PER_S)

static void drop(struct igpu_writers *writers, struct igpu_writer *writer) {
  const struct igpu_writer *last = &writers->items[--writers->count];
  memmove(writer, writer + 1, (size_t)(last - writer) * sizeof *writer);
}

/* The oldest, of that thread or with NULL of any. */
static struct igpu_writer *find(struct igpu_writers *writers, uint64_t inode,
                                const unsigned *thread, bool has_opened) {
  for (size_t i = 0; i < writers->count; i++) {
    struct igpu_writer *writer = &writers->items[i];
    if (writer->inode == inode && writer->has_opened == has_opened &&
        (!thread || writer->thread == *thread))
      return writer;
  }
  return NULL;
}

void igpu_writers_add(struct igpu_writers *writers,
                      const struct igpu_fanotify_event *event,
                      bool may_only_read) {
  /* A thread that asks again has failed before. */
  struct igpu_writer *failed =
      event->thread ? find(writers, event->inode, &event->thread, false) : NULL;
  if (failed)
    drop(writers, failed);
  if (writers->count == IGPU_COUNT(writers->items))
    igpu_writers_expire(writers);
  if (writers->count == IGPU_COUNT(writers->items))
    writers->overrun_until_ns = igpu_now_ns() + DOUBT_NS;
  else
    writers->items[writers->count++] =
        (struct igpu_writer){.inode = event->inode,
                             .thread = event->thread,
                             .since_ns = igpu_now_ns(),
                             .may_only_read = may_only_read};
}

/* The event may stand for the closes of the file's other writers too. If it is
 * from none of the openers, it is not even known whose turn it was. */
static void follow_close(struct igpu_writers *writers,
                         const struct igpu_fanotify_event *event) {
  struct igpu_writer *own = find(writers, event->inode, &event->thread, true);
  struct igpu_writer *closed =
      own ? own : find(writers, event->inode, NULL, true);
  if (closed)
    drop(writers, closed);
  for (size_t i = 0; i < writers->count; i++) {
    struct igpu_writer *other = &writers->items[i];
    if (other->inode != event->inode || !other->has_opened ||
        (own && other->thread != event->thread))
      continue;
    other->may_have_closed = true;
    other->since_ns = igpu_now_ns();
    if (!own)
      other->thread = 0;
  }
}

void igpu_writers_follow(struct igpu_writers *writers,
                         const struct igpu_fanotify_event *event) {
  struct igpu_writer *writer =
      find(writers, event->inode, &event->thread, false);
  if (event->has_opened && writer)
    writer->has_opened = true;
  if (event->has_closed_writing)
    follow_close(writers, event);
  writer = find(writers, event->inode, &event->thread, true);
  if (!event->has_closed_reading || !writer)
    return;
  if (writer->may_only_read)
    drop(writers, writer);
  else /* its open for writing may have failed, and one for reading not */
    writer->may_have_closed = true;
}

void igpu_writers_lose_event(struct igpu_writers *writers) {
  for (size_t i = 0; i < writers->count; i++)
    writers->items[i].may_have_closed = true;
}

static bool has_left(const struct igpu_writer *writer, uint64_t age_ns) {
  if (age_ns < OPEN_NS)
    return false;
  if (!writer->has_opened) {
    const enum igpu_opening call = igpu_opener_call(writer->thread, 0);
    if (call == IGPU_OPENING_TO_WRITE ||
        (call == IGPU_OPENING_UNKNOWN && age_ns < UNSEEN_OPEN_NS))
      return false;
  }
  if (!writer->may_have_closed &&
      !(writer->has_opened && writer->may_only_read))
    return !writer->has_opened;
  const int holds = igpu_opener_holds(writer->thread, writer->inode);
  return holds < 0 ? age_ns >= DOUBT_NS : holds == 0;
}

void igpu_writers_expire(struct igpu_writers *writers) {
  const uint64_t now_ns = igpu_now_ns();
  for (size_t i = writers->count; i-- > 0;)
    if (has_left(&writers->items[i], now_ns - writers->items[i].since_ns))
      drop(writers, &writers->items[i]);
}

bool igpu_writers_find(const struct igpu_writers *writers, uint64_t inode,
                       unsigned *thread) {
  *thread = 0;
  for (size_t i = 0; i < writers->count; i++)
    if (writers->items[i].inode == inode) {
      *thread = writers->items[i].thread;
      return true;
    }
  return igpu_now_ns() < writers->overrun_until_ns;
}
