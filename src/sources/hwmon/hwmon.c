/* Power, energy, limits, temperatures, fans and voltage of a discrete card,
 * from PCI/hwmon/hwmonN. It needs no privilege. Every value read wakes the GPU.
 *
 * There is no power file: watts come from energy, which the kernel widens from
 * a 32-bit register only when it is read. That register can restart while the
 * card is suspended, so across a sleep there is no power, and energy is a lower
 * bound. */
#include "linux/files.h"
#include "linux/uevent.h"
#include "model/energy.h"
#include "model/log_once.h"
#include "sources/hwmon/channels.h"
#include "sources/source.h"

#include <errno.h>
#include <string.h>

#define REGISTER_WRAP_J 262144.0 /* 32 bits of 2^-14 J */

/* The ceiling of a card that states no limit, twice the hungriest card's; and
 * the least that a limit implies, since a card cannot obey a very low one. */
#define UNKNOWN_CEILING_W 1200.0
#define LOWEST_CEILING_W 300.0

/* Between reads of a limit that is fixed, or that is off: for the latter, xe
 * writes a line to the kernel's log each time. */
#define LIMIT_PAUSE_NS (3600 * IGPU_NS_PER_S)

/* A register of all ones reads as 255 degrees, and a fan's count of pulses that
 * starts again as millions of turns. */
#define HOTTEST_CELSIUS 200.0
enum { FASTEST_RPM = 20000 };

/* After how many in a row a 0 is believed. A limit reads 0 if one call to the
 * firmware fails, and a fan if another program has just read it. */
enum { ZEROS_OF_LIMIT = 2, ZEROS_OF_FAN = 3 };

enum { SLOW_READS = 3 }; /* fewer are a thread that was held up */

/* What is remembered of a channel between reads. */
struct track {
  struct igpu_energy_meter meter;
  uint64_t due_ns;      /* not read before this */
  uint64_t read_number; /* when it was last read, or 0 */
  unsigned zeros;       /* read in a row */
  unsigned slow_reads;  /* in a row, that left their time in doubt */
  double ceiling_w;     /* that a limit implies, or 0 */
  enum { UNTRIED, STARTED, COUNTS, SILENT } energy; /* by its readings so far */
  double fixed_limit; /* the rated power or critical temperature, or 0 */
};

struct hwmon {
  struct igpu_channels channels;
  struct track tracks[IGPU_MAX_CHANNELS];
  uint64_t search_due_ns;
  struct igpu_uevent_watch uevents;
  uint64_t read_number; /* of the last read of the card, or 0 after a sleep */
  struct igpu_logged_fault logged;
  struct igpu_error energy_fault; /* of this read, or "" */
  struct track *peeked;           /* whose counter a look has read since, as: */
  struct igpu_energy_sample peek;
  bool energy_measured; /* in this read */
};

/* The energy of the whole device: the card's once that has been measured, and
 * else the package's. */
struct lasting {
  struct igpu_energy_sum energy;
  bool has_card;
};

/* Files appear one by one during a bind, so a search that finds a change is
 * repeated in the next interval. */
static enum igpu_result search(const struct igpu_call *call) {
  struct hwmon *hwmon = call->state;
  const struct igpu_device *device = &call->gpu->device;
  struct igpu_channels found;
  const int code = igpu_channels_find(&found, device);
  hwmon->search_due_ns = 0;
  if (code == -E2BIG)
    igpu_past_limit(call->error, "%d sensors in %d hwmon folders of a GPU",
                    IGPU_MAX_CHANNELS, IGPU_MAX_HWMONS);
  else if (code < 0)
    igpu_fail(call->error, code, "cannot list the sensors in %s/hwmon: %m",
              device->pci_path);
  if (code < 0)
    return IGPU_FAILED;
  if (found.count == 0)
    return igpu_absent(call->error,
                       "the driver has no hwmon sensors for this GPU");
  hwmon->search_due_ns = UINT64_MAX;
  if (memcmp(&found, &hwmon->channels, sizeof found) != 0) {
    hwmon->channels = found;
    hwmon->peeked = NULL;
    igpu_energy_sum_bank(&((struct lasting *)call->lasting)->energy);
    memset(hwmon->tracks, 0, sizeof hwmon->tracks);
    hwmon->search_due_ns = igpu_now_ns() + call->gpu->timing.interval_ns / 2;
  }
  return IGPU_OK;
}

static bool needs_search(const struct igpu_call *call) {
  struct hwmon *hwmon = call->state;
  struct igpu_hwmons now;
  return igpu_now_ns() >= hwmon->search_due_ns ||
         (igpu_devices_may_have_changed(&hwmon->uevents, call->files) &&
          (igpu_hwmons_find(&now, &call->gpu->device) < 0 ||
           memcmp(&now, &hwmon->channels.hwmons, sizeof now) != 0));
}

static double ceiling_w(const struct hwmon *hwmon) {
  double highest_w = 0;
  for (unsigned i = 0; i < hwmon->channels.count; i++)
    highest_w = IGPU_MAX(highest_w, hwmon->tracks[i].ceiling_w);
  return highest_w > 0 ? IGPU_MAX(highest_w, LOWEST_CEILING_W)
                       : UNKNOWN_CEILING_W;
}

static struct igpu_place place_of(const struct igpu_channel *channel) {
  return channel->tile < 0 ? IGPU_DEVICE : IGPU_TILE((unsigned)channel->tile);
}

static void take_limit(const struct igpu_call *call,
                       const struct igpu_channel *channel, struct track *track,
                       double watts) {
  const bool is_critical = channel->kind == IGPU_CHANNEL_CRITICAL;
  const bool is_in_force = !is_critical && channel->kind != IGPU_CHANNEL_RATED;
  track->ceiling_w = watts * (is_critical ? 1.25 : 2);
  if (channel->kind == IGPU_CHANNEL_RATED)
    track->fixed_limit = watts;
  if (is_in_force && watts > 0)
    igpu_sink_put(call->sink, place_of(channel), IGPU_SERIES_POWER_LIMIT,
                  channel->item, watts);
  else if (!is_in_force || track->zeros >= ZEROS_OF_LIMIT)
    track->due_ns = igpu_now_ns() + LIMIT_PAUSE_NS;
}

/* The card's channel is read before the package's. */
static bool is_whole(struct lasting *lasting,
                     const struct igpu_channel *channel) {
  return channel->kind == IGPU_CHANNEL_ENERGY && channel->tile < 0 &&
         (strcmp(channel->item, "card") == 0 ||
          (!lasting->has_card && strcmp(channel->item, "package") == 0));
}

static struct igpu_energy_rules rules_of(const struct hwmon *hwmon) {
  return (struct igpu_energy_rules){.ceiling_w = ceiling_w(hwmon),
                                    .hidden_wrap_j = REGISTER_WRAP_J};
}

static void report(const struct igpu_call *call) {
  const struct igpu_energy_sum *sum =
      &((struct lasting *)call->lasting)->energy;
  *(struct igpu_total *)call->report =
      (struct igpu_total){sum->known, igpu_energy_sum_j(sum)};
}

static void add_to_whole(const struct igpu_call *call,
                         const struct igpu_channel *channel,
                         struct igpu_energy_step *step) {
  struct lasting *lasting = call->lasting;
  const bool is_card = strcmp(channel->item, "card") == 0;
  if (!is_whole(lasting, channel) ||
      (is_card && !lasting->has_card && !igpu_energy_step_has_joules(step)))
    return;
  lasting->has_card |= is_card;
  igpu_energy_sum_add(&lasting->energy, step);
}

static void take_energy(const struct igpu_call *call,
                        const struct igpu_channel *channel, struct track *track,
                        struct igpu_energy_sample sample, bool in_turn) {
  struct hwmon *hwmon = call->state;
  const struct igpu_energy_rules rules = rules_of(hwmon);
  if (!in_turn)
    igpu_energy_meter_skip(&track->meter);
  struct igpu_energy_step step =
      igpu_energy_meter_read(&track->meter, &rules, sample);
  if (track == hwmon->peeked)
    hwmon->peeked = NULL;
  add_to_whole(call, channel, &step);
  igpu_energy_put(call->sink, place_of(channel), channel->item, &step);
  const bool has_joules = igpu_energy_step_has_joules(&step);
  if (has_joules)
    track->energy = COUNTS;
  else if (track->energy != COUNTS)
    track->energy =
        track->energy == UNTRIED && track->meter.started ? STARTED : SILENT;

  hwmon->energy_measured |= step.verdict == IGPU_ENERGY_MEASURED;
  const bool is_slow =
      (double)sample.time.doubt_ns >
      IGPU_MOST_DOUBT / 2 * (double)call->gpu->timing.interval_ns;
  track->slow_reads = is_slow ? track->slow_reads + 1 : 0;
  if (hwmon->energy_fault.text[0])
    return;
  if (step.verdict == IGPU_ENERGY_FELL || step.verdict == IGPU_ENERGY_LEAPT)
    igpu_error_append(&hwmon->energy_fault,
                      "an energy counter fell, or rose faster than the %.0f W "
                      "that this card can draw; its power is withheld while "
                      "that lasts; newer firmware or a newer kernel may help",
                      rules.ceiling_w);
  else if (step.verdict == IGPU_ENERGY_AMBIGUOUS && in_turn)
    igpu_error_append(&hwmon->energy_fault,
                      "the energy counter can wrap unseen between two reads, "
                      "so power is withheld; set an Interval below %.0f s",
                      REGISTER_WRAP_J / rules.ceiling_w);
  else if (step.verdict == IGPU_ENERGY_BRIDGED &&
           track->slow_reads >= SLOW_READS)
    igpu_error_append(
        &hwmon->energy_fault,
        "reading the energy counter takes more than %.0f %% of the "
        "interval, so power is withheld; set a longer Interval",
        100 * IGPU_MOST_DOUBT);
}

/* The read that a mean has to start from. An idle card is left alone for some
 * intervals, and a mean over those is as good as one over the last. */
static uint64_t previous_read(const struct igpu_call *call) {
  const struct hwmon *hwmon = call->state;
  return hwmon->read_number && call->activity->load == IGPU_LOAD_IDLE
             ? hwmon->read_number
             : call->previous_turn;
}

static void take(const struct igpu_call *call,
                 const struct igpu_channel *channel, struct track *track,
                 int64_t value, struct igpu_stamp time) {
  struct igpu_sink *sink = call->sink;
  const struct igpu_place place = place_of(channel);
  const bool in_turn =
      track->read_number && track->read_number == previous_read(call);
  track->read_number = call->read_number;
  track->zeros = value == 0 ? IGPU_MIN(track->zeros + 1, ZEROS_OF_FAN) : 0;
  switch (channel->kind) {
  case IGPU_CHANNEL_ENERGY:
    take_energy(call, channel, track,
                (struct igpu_energy_sample){(uint64_t)IGPU_MAX(value, 0), time},
                in_turn);
    break;
  case IGPU_CHANNEL_TEMPERATURE:
    if ((double)value / 1e3 < HOTTEST_CELSIUS)
      igpu_sink_put(sink, place, IGPU_SERIES_TEMPERATURE, channel->item,
                    (double)value / 1e3);
    break;
  case IGPU_CHANNEL_TEMPERATURE_LIMIT:
    track->fixed_limit =
        (double)value / 1e3 < HOTTEST_CELSIUS ? (double)value / 1e3 : 0;
    track->due_ns = igpu_now_ns() + LIMIT_PAUSE_NS;
    break;
  case IGPU_CHANNEL_VOLTAGE:
    igpu_sink_put(sink, place, IGPU_SERIES_VOLTAGE, channel->item,
                  (double)value / 1e3);
    break;
  case IGPU_CHANNEL_FAN: /* a mean since the read before, however long ago */
    if (in_turn && value <= FASTEST_RPM &&
        (value > 0 || track->zeros == ZEROS_OF_FAN))
      igpu_sink_put(sink, place, IGPU_SERIES_FAN, channel->item, (double)value);
    break;
  default:
    take_limit(call, channel, track, (double)value / 1e6);
  }
}

/* A burst limit must not stand in for a sustained one that could not be read.
 */
static int read_channels(const struct igpu_call *call) {
  struct hwmon *hwmon = call->state;
  const char *folder = call->gpu->device.pci_path;
  const uint64_t now_ns = igpu_now_ns();
  bool sustained_unknown = false;
  int result = 0;
  for (unsigned i = 0; i < hwmon->channels.count; i++) {
    const struct igpu_channel *channel = &hwmon->channels.at[i];
    if (now_ns < hwmon->tracks[i].due_ns ||
        (channel->kind == IGPU_CHANNEL_BURST && sustained_unknown))
      continue;
    int64_t value = 0;
    const uint64_t before_ns = igpu_now_ns();
    const int code =
        igpu_file_i64(call->files, &value, "%s/%s", folder, channel->file);
    if (code == 0)
      take(call, channel, &hwmon->tracks[i], value,
           igpu_stamp_since(before_ns));
    else if (hwmon->tracks[i].energy == UNTRIED)
      hwmon->tracks[i].energy = SILENT;
    if (code == 0 || code == -ENODATA || code == -ENOTSUP)
      continue;
    sustained_unknown |= channel->kind == IGPU_CHANNEL_SUSTAINED;
    if (code == -ENOENT || code == -ENODEV)
      hwmon->search_due_ns = 0;
    if (result == 0 && code != -EAGAIN)
      result = igpu_fail(call->error, code, "cannot read %s/%s: %m", folder,
                         channel->file);
  }
  return result;
}

static void put_fixed_limits(const struct igpu_call *call) {
  const struct hwmon *hwmon = call->state;
  for (unsigned i = 0; i < hwmon->channels.count; i++) {
    const struct igpu_channel *channel = &hwmon->channels.at[i];
    if (hwmon->tracks[i].fixed_limit > 0)
      igpu_sink_put(call->sink, place_of(channel),
                    channel->kind == IGPU_CHANNEL_RATED
                        ? IGPU_SERIES_POWER_RATED
                        : IGPU_SERIES_TEMPERATURE_LIMIT,
                    channel->item, hwmon->tracks[i].fixed_limit);
  }
}

/* The register may have started again, so the meter goes on from the last look.
 */
static void note_sleep(const struct igpu_call *call) {
  struct hwmon *hwmon = call->state;
  if (!call->activity->slept)
    return;
  hwmon->read_number = 0;
  if (hwmon->peeked) {
    hwmon->peeked->meter.last = hwmon->peeked->meter.trusted = hwmon->peek;
    hwmon->peeked->meter.has_moved = true;
    hwmon->peeked = NULL;
    igpu_energy_sum_bank(&((struct lasting *)call->lasting)->energy);
  }
  for (unsigned i = 0; i < hwmon->channels.count; i++)
    igpu_energy_meter_sleep(&hwmon->tracks[i].meter);
}

/* A total is what has been counted so far. It is sent while the card is left
 * alone too, since a store drops the rows that have few values, and counts only
 * the rise that it has seen. */
static enum igpu_result repeat_energy(const struct igpu_call *call) {
  const struct hwmon *hwmon = call->state;
  note_sleep(call);
  for (unsigned i = 0; i < hwmon->channels.count; i++) {
    const struct igpu_channel *channel = &hwmon->channels.at[i];
    if (channel->kind != IGPU_CHANNEL_ENERGY ||
        (hwmon->tracks[i].energy == SILENT &&
         !hwmon->tracks[i].meter.has_moved))
      continue;
    struct igpu_energy_step step = {.verdict = IGPU_ENERGY_SILENT};
    add_to_whole(call, channel, &step);
    igpu_sink_add(call->sink, place_of(channel), IGPU_SERIES_ENERGY,
                  channel->item, step.joules);
  }
  return IGPU_SKIPPED;
}

/* Its failures are left for the read to tell. */
static enum igpu_result look_at_energy(const struct igpu_call *call) {
  struct hwmon *hwmon = call->state;
  struct lasting *lasting = call->lasting;
  const struct igpu_energy_rules rules = rules_of(hwmon);
  note_sleep(call);
  for (unsigned i = 0; i < hwmon->channels.count; i++) {
    const struct igpu_channel *channel = &hwmon->channels.at[i];
    const uint64_t before_ns = igpu_now_ns();
    uint64_t energy_uj = 0;
    if (!is_whole(lasting, channel) ||
        igpu_file_u64(call->files, &energy_uj, "%s/%s",
                      call->gpu->device.pci_path, channel->file) < 0)
      continue;
    const struct igpu_energy_sample sample = {energy_uj,
                                              igpu_stamp_since(before_ns)};
    if (!igpu_energy_sum_peek(&lasting->energy, &hwmon->tracks[i].meter, &rules,
                              sample))
      continue;
    lasting->has_card |= strcmp(channel->item, "card") == 0;
    hwmon->peeked = &hwmon->tracks[i];
    hwmon->peek = sample;
    report(call);
  }
  return IGPU_SKIPPED;
}

static enum igpu_result read_hwmon(const struct igpu_call *call) {
  struct hwmon *hwmon = call->state;
  note_sleep(call);
  const enum igpu_result found = needs_search(call) ? search(call) : IGPU_OK;
  if (found != IGPU_OK)
    return found;

  hwmon->energy_measured = false;
  char *fault = hwmon->energy_fault.text;
  fault[0] = '\0';
  const int code = read_channels(call);
  put_fixed_limits(call);
  report(call);
  hwmon->read_number = call->read_number;
  if (fault[0] || hwmon->energy_measured)
    igpu_log_once(&hwmon->logged, call->sink, "energy",
                  fault[0] ? fault : NULL);
  return igpu_result_of(code);
}

static void close_hwmon(const struct igpu_call *call) {
  igpu_energy_sum_bank(&((struct lasting *)call->lasting)->energy);
}

const struct igpu_source igpu_hwmon_source = {
    .name = "hwmon",
    .gives = "power and sensors",
    .report = IGPU_REPORT_ENERGY,
    .state_size = sizeof(struct hwmon),
    .lasting_size = sizeof(struct lasting),
    .open = search,
    .look = look_at_energy,
    .read = read_hwmon,
    .wakes = true,
    .read_quietly = repeat_energy,
    .close = close_hwmon,
};
