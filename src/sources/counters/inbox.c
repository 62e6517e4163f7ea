#include "sources/counters/inbox.h"

#include "core/text.h"
#include "sources/counters/wire.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { HIGHEST_ERRNO = 4095 };

#define COPY_TEXT(to, from) copy_text(to, from, sizeof(from))

static void copy_text(char *to, const char *from, size_t size) {
  memcpy(to, from, size);
  to[size - 1] = '\0';
  igpu_text_make_printable(to);
}

static bool take_device(struct igpu_inbox *inbox,
                        const struct igpu_wire_device *device, size_t length) {
  struct igpu_stream *stream = &inbox->stream;
  if (length != sizeof *device || stream->tile_count != 0 ||
      device->tile_count == 0 || device->tile_count > IGPU_MAX_TILES)
    return false;
  stream->tile_count = device->tile_count;
  stream->driver_version = device->driver_version;
  COPY_TEXT(stream->device_name, device->name);
  return true;
}

static bool take_group(struct igpu_inbox *inbox, const struct igpu_group *sent,
                       size_t length) {
  if (length != sizeof *sent)
    return false;
  struct igpu_group group = {.metric_count = sent->metric_count};
  COPY_TEXT(group.name, sent->name);
  COPY_TEXT(group.description, sent->description);
  if (inbox->listener.group)
    inbox->listener.group(inbox->listener.context, &group);
  return true;
}

static bool take_chosen(struct igpu_inbox *inbox,
                        const struct igpu_group *group, size_t length) {
  struct igpu_stream *stream = &inbox->stream;
  if (length != sizeof *group || stream->tile_count == 0 ||
      inbox->metrics_announced != 0 || group->metric_count == 0 ||
      group->metric_count > IGPU_MAX_METRICS)
    return false;
  const size_t count = inbox->metrics_announced = group->metric_count;
  COPY_TEXT(stream->group, group->name);
  stream->metrics = calloc(count, sizeof *stream->metrics);
  stream->sums = calloc(count * stream->tile_count, sizeof *stream->sums);
  if (!stream->metrics || !stream->sums) {
    inbox->ended = true;
    inbox->code = igpu_out_of_memory(&inbox->error);
    return true;
  }
  return take_group(inbox, group, length);
}

static bool take_metric(struct igpu_inbox *inbox,
                        const struct igpu_wire_metric *sent, size_t length) {
  if (length != sizeof *sent || sent->metric.kind >= IGPU_KINDS ||
      sent->metric.format >= IGPU_FORMATS ||
      inbox->metrics_received == inbox->metrics_announced)
    return false;
  struct igpu_stream *stream = &inbox->stream;
  struct igpu_metric *metric = &stream->metrics[inbox->metrics_received++];
  char description[IGPU_TEXT_SIZE];
  *metric = sent->metric;
  COPY_TEXT(metric->name, sent->metric.name);
  COPY_TEXT(metric->unit, sent->metric.unit);
  COPY_TEXT(description, sent->description);
  if (inbox->metrics_received == inbox->metrics_announced) {
    stream->metric_count = inbox->metrics_received;
    igpu_stream_clear(stream);
  }
  if (inbox->listener.metric)
    inbox->listener.metric(inbox->listener.context, metric, description);
  return true;
}

static bool take_opened(struct igpu_stream *stream,
                        const struct igpu_wire_opened *opened, size_t length) {
  if (length != sizeof *opened || stream->metric_count == 0 ||
      opened->period_ns == 0 || opened->period_ns > UINT32_MAX)
    return false;
  stream->period_ns = opened->period_ns;
  stream->opened_wall_ns = opened->wall_ns;
  return true;
}

static bool take_rows(const struct igpu_inbox *inbox,
                      const struct igpu_wire_row *sent, size_t length) {
  const struct igpu_stream *stream = &inbox->stream;
  const size_t size =
      sizeof *sent + stream->metric_count * sizeof(union igpu_cell);
  if (stream->period_ns == 0 || length % size != 0)
    return false;
  for (; length > 0; length -= size) {
    const struct igpu_row row = {sent->tile, sent->time_ns,
                                 sent->follows_loss != 0,
                                 (const void *)(sent + 1)};
    if (row.tile >= stream->tile_count)
      return false;
    if (inbox->listener.row)
      inbox->listener.row(inbox->listener.context, stream, &row);
    sent = (const void *)(row.cells + stream->metric_count);
  }
  return true;
}

/* Sums add to those that nobody has used yet, so a late answer is not lost. */
static bool take_sums(struct igpu_inbox *inbox,
                      const struct igpu_wire_sums *sent, size_t length) {
  struct igpu_stream *stream = &inbox->stream;
  const size_t count = stream->metric_count;
  if (count == 0 || length != sizeof *sent + count * sizeof(struct igpu_sum) ||
      sent->tile >= stream->tile_count)
    return false;

  struct igpu_tally *tally = &stream->tallies[sent->tile];
  tally->time_ns += sent->tally.time_ns;
  tally->reports += sent->tally.reports;
  tally->overflows += sent->tally.overflows;
  tally->active_cycles += sent->tally.active_cycles;
  const struct igpu_sum *more = (const void *)(sent + 1);
  struct igpu_sum *sums = &stream->sums[sent->tile * count];
  for (size_t i = 0; i < count; i++) {
    sums[i].sum += more[i].sum;
    sums[i].peak = IGPU_MAX(more[i].peak, sums[i].peak);
  }
  stream->lent = sent->is_lent != 0;
  if (sent->tile == stream->tile_count - 1)
    inbox->answered = sent->serial;
  return true;
}

static bool take_trial(const struct igpu_inbox *inbox,
                       const struct igpu_trial *sent, size_t length) {
  if (length != sizeof *sent || sent->tile >= inbox->stream.tile_count ||
      sent->method >= IGPU_METHODS)
    return false;
  struct igpu_trial trial = *sent;
  COPY_TEXT(trial.flaw, sent->flaw);
  if (inbox->listener.trial)
    inbox->listener.trial(inbox->listener.context, &inbox->stream, &trial);
  return true;
}

static bool take_end(struct igpu_inbox *inbox, const struct igpu_wire_end *end,
                     size_t length) {
  if (length != sizeof *end || end->code > 0 || end->code < -HIGHEST_ERRNO)
    return false;
  inbox->ended = true;
  /* To the caller these two mean "not yet". */
  inbox->code =
      end->code == -ETIMEDOUT || end->code == -EINTR ? -EIO : end->code;
  COPY_TEXT(inbox->error.text, end->error.text);
  return true;
}

static bool take_body(struct igpu_inbox *inbox, uint32_t type, const void *body,
                      size_t length) {
  switch (type) {
  case IGPU_WIRE_DEVICE:
    return take_device(inbox, body, length);
  case IGPU_WIRE_GROUP:
    return take_group(inbox, body, length);
  case IGPU_WIRE_CHOSEN:
    return take_chosen(inbox, body, length);
  case IGPU_WIRE_METRIC:
    return take_metric(inbox, body, length);
  case IGPU_WIRE_OPENED:
    return take_opened(&inbox->stream, body, length);
  case IGPU_WIRE_ROWS:
    return take_rows(inbox, body, length);
  case IGPU_WIRE_SUMS:
    return take_sums(inbox, body, length);
  case IGPU_WIRE_TRIAL:
    return take_trial(inbox, body, length);
  case IGPU_WIRE_END:
    return take_end(inbox, body, length);
  default:
    return false;
  }
}

void igpu_inbox_take(struct igpu_inbox *inbox, const void *bytes,
                     size_t length) {
  const struct igpu_wire_head *head = bytes;
  if (inbox->ended ||
      (length >= sizeof *head && head->version == IGPU_WIRE_VERSION &&
       take_body(inbox, head->type, head + 1, length - sizeof *head)))
    return;
  inbox->ended = true;
  inbox->code = igpu_fail(&inbox->error, -EPROTO,
                          "the sampler sent a message that makes no sense; "
                          "after an upgrade, restart collectd");
}

void igpu_inbox_release(struct igpu_inbox *inbox) {
  free(inbox->stream.metrics);
  free(inbox->stream.sums);
}
