#include "model/energy.h"

/* After a fall or a leap the counter may go on from there or return to its old
 * course. The higher start that is not above the reading is the right one in
 * both cases, and can never overstate. */
static const struct igpu_energy_sample *
choose_start(const struct igpu_energy_meter *meter, uint64_t energy_uj) {
  const uint64_t last_uj = meter->last.energy_uj;
  const uint64_t trusted_uj = meter->trusted.energy_uj;
  const bool returned =
      trusted_uj <= energy_uj && (trusted_uj > last_uj || last_uj > energy_uj);
  return returned ? &meter->trusted : &meter->last;
}

static struct igpu_energy_step judge(const struct igpu_energy_rules *rules,
                                     const struct igpu_energy_sample *start,
                                     const struct igpu_energy_sample *end) {
  uint64_t increase_uj = end->energy_uj - start->energy_uj;
  const bool fell = end->energy_uj < start->energy_uj;
  if (fell && start->energy_uj > rules->range_uj)
    return (struct igpu_energy_step){.verdict = IGPU_ENERGY_FELL};
  if (fell)
    increase_uj += rules->range_uj;

  const double seconds = igpu_seconds(end->time.ns - start->time.ns);
  const double doubt_s =
      igpu_seconds(start->time.doubt_ns + end->time.doubt_ns);
  const double joules = (double)increase_uj / 1e6;
  const double most_j = rules->ceiling_w * (seconds + doubt_s);
  if (joules > most_j)
    return (struct igpu_energy_step){
        fell ? IGPU_ENERGY_FELL : IGPU_ENERGY_LEAPT, 0, joules / seconds};
  if (rules->hidden_wrap_j > 0 && joules + rules->hidden_wrap_j <= most_j)
    return (struct igpu_energy_step){.verdict = IGPU_ENERGY_AMBIGUOUS};
  return (struct igpu_energy_step){IGPU_ENERGY_MEASURED, joules,
                                   joules / seconds};
}

/* The kernel's sum is the register plus whole wraps, and it takes a register
 * that has started again for one that has wrapped. In either case, the energy
 * is at least the smaller of the sum's rise and what the register now holds. */
static struct igpu_energy_step
judge_sleep(const struct igpu_energy_rules *rules,
            struct igpu_energy_sample start,
            const struct igpu_energy_sample *end) {
  const uint64_t wrap_uj = (uint64_t)(rules->hidden_wrap_j * 1e6);
  if (wrap_uj > 0)
    start.energy_uj =
        IGPU_MAX(start.energy_uj, end->energy_uj - end->energy_uj % wrap_uj);
  const struct igpu_energy_step step = judge(
      &(struct igpu_energy_rules){.ceiling_w = rules->ceiling_w}, &start, end);
  return step.verdict == IGPU_ENERGY_MEASURED
             ? (struct igpu_energy_step){IGPU_ENERGY_BRIDGED, step.joules, 0}
             : (struct igpu_energy_step){.verdict = IGPU_ENERGY_SILENT};
}

struct igpu_energy_step
igpu_energy_meter_read(struct igpu_energy_meter *meter,
                       const struct igpu_energy_rules *rules,
                       struct igpu_energy_sample sample) {
  const struct igpu_energy_step silent = {.verdict = IGPU_ENERGY_SILENT};
  const bool still =
      meter->started && sample.energy_uj == meter->last.energy_uj;
  if (!rules->may_rest && (sample.energy_uj == 0 || still)) {
    igpu_energy_meter_skip(meter);
    return silent;
  }
  if (!meter->started || (still && !meter->has_moved)) {
    *meter = (struct igpu_energy_meter){
        .last = sample, .trusted = sample, .started = true};
    return silent;
  }
  if (sample.time.ns <= meter->last.time.ns)
    return silent;

  const struct igpu_energy_sample *start =
      choose_start(meter, sample.energy_uj);
  if (meter->slept) {
    const struct igpu_energy_step bridged = judge_sleep(rules, *start, &sample);
    *meter = (struct igpu_energy_meter){
        .last = sample, .trusted = sample, .started = true, .has_moved = true};
    return bridged;
  }
  struct igpu_energy_step step = judge(rules, start, &sample);
  if (step.verdict == IGPU_ENERGY_MEASURED ||
      step.verdict == IGPU_ENERGY_AMBIGUOUS)
    meter->trusted = sample;
  if (step.verdict == IGPU_ENERGY_MEASURED &&
      (meter->skipped || start != &meter->last ||
       !igpu_stamps_are_sure(meter->last.time, sample.time)))
    step.verdict = IGPU_ENERGY_BRIDGED;
  meter->last = sample;
  meter->has_moved = true;
  /* After a leap, a true reading may merely have overtaken a false one. */
  meter->skipped = step.verdict == IGPU_ENERGY_LEAPT;
  return step;
}

bool igpu_energy_sum_peek(struct igpu_energy_sum *sum,
                          struct igpu_energy_meter *meter,
                          const struct igpu_energy_rules *rules,
                          struct igpu_energy_sample sample) {
  struct igpu_energy_meter copy = *meter;
  const struct igpu_energy_step step =
      igpu_energy_meter_read(&copy, rules, sample);
  if (!meter->started) {
    *meter = copy;
    igpu_energy_meter_skip(meter);
  }
  if (!igpu_energy_step_has_joules(&step))
    return false;
  sum->known = true;
  sum->peeked_j = step.joules;
  return true;
}

void igpu_energy_sum_add(struct igpu_energy_sum *sum,
                         struct igpu_energy_step *step) {
  const bool has_joules = igpu_energy_step_has_joules(step);
  if (sum->banked_j > 0)
    *step = (struct igpu_energy_step){
        IGPU_ENERGY_BRIDGED, sum->banked_j + (has_joules ? step->joules : 0),
        0};
  else if (!has_joules)
    return;
  *sum = (struct igpu_energy_sum){true, sum->sent_j + step->joules, 0, 0};
}

void igpu_energy_put(struct igpu_sink *sink, struct igpu_place place,
                     const char *domain, const struct igpu_energy_step *step) {
  if (step->verdict == IGPU_ENERGY_MEASURED)
    igpu_sink_put(sink, place, IGPU_SERIES_POWER, domain, step->watts);
  if (igpu_energy_step_has_joules(step))
    igpu_sink_add(sink, place, IGPU_SERIES_ENERGY, domain, step->joules);
}
