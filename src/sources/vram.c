/* VRAM used and free, from the drivers' query for memory regions. It needs the
 * render node, and it wakes the card. Without CAP_PERFMON, i915 and older xe
 * answer that nothing is used, which is never true of a live card. */
#include "device/vram.h"
#include "device/family.h"
#include "device/render.h"
#include "linux/privilege.h"
#include "sources/source.h"

#include <errno.h>

#define NO_VRAM "this GPU has no memory of its own"

struct memory {
  size_t reply_size; /* 0 until the driver has told */
  bool has_none;
  struct igpu_vram last;
  uint64_t last_ns; /* when that was read, or 0 */
};

static int fetch(const struct igpu_call *call, struct igpu_vram *vram) {
  struct memory *memory = call->state;
  const struct igpu_device *device = &call->gpu->device;
  const struct igpu_region_query *query = device->driver->regions;
  unsigned char reply[1024] = {0};
  int code = igpu_render_query(
      device, query->id, reply, sizeof reply, &memory->reply_size,
      &((struct igpu_vram_report *)call->report)->is_not_wedged);
  if (code == 0 && !igpu_vram_parse(query, reply, memory->reply_size, vram))
    code = -EBADMSG;
  if (code == -EACCES || code == -EPERM || code == -ENOENT)
    return igpu_fail(call->error, code,
                     "cannot open %s: %m; " IGPU_RENDER_REMEDY,
                     device->render_path);
  if (code == -ECANCELED)
    return igpu_fail(call->error, code,
                     "cannot ask for VRAM: the GPU is wedged");
  return code < 0 ? igpu_fail(call->error, code, "cannot ask %s for VRAM: %m",
                              device->render_path)
                  : 0;
}

static void put_region(struct igpu_sink *sink, struct igpu_place place,
                       const struct igpu_vram_region *region) {
  igpu_sink_put(sink, place, IGPU_SERIES_MEMORY_USED, "vram",
                (double)region->used_bytes);
  igpu_sink_put(sink, place, IGPU_SERIES_MEMORY_FREE, "vram",
                (double)(region->total_bytes - region->used_bytes));
}

static int put_vram(const struct igpu_call *call,
                    const struct igpu_vram *vram) {
  struct igpu_vram_region whole = {0};
  bool complete = true;
  for (unsigned i = 0; i < vram->count; i++) {
    const struct igpu_vram_region *region = &vram->regions[i];
    whole.total_bytes += region->total_bytes;
    whole.used_bytes += region->used_bytes;
    complete &= region->used_bytes > 0;
    if (region->used_bytes > 0 && call->gpu->device.tile_count > 1)
      put_region(call->sink, IGPU_TILE(region->tile), region);
  }
  if (!complete)
    return igpu_fail(call->error, -EACCES,
                     "the kernel does not tell how much VRAM is in use; %s",
                     igpu_perfmon_capable()
                         ? "it wants CAP_PERFMON outside any user namespace"
                         : "grant CAP_PERFMON");
  put_region(call->sink, IGPU_DEVICE, &whole);
  return 0;
}

/* Whatever changes the use of VRAM wakes the card, and has it open. */
static enum igpu_result repeat_vram(const struct igpu_call *call) {
  const struct memory *memory = call->state;
  const uint64_t unused_since_ns = call->activity->unused_since_ns;
  if (unused_since_ns && memory->last_ns >= unused_since_ns)
    put_vram(call, &memory->last);
  return IGPU_SKIPPED;
}

static enum igpu_result read_vram(const struct igpu_call *call) {
  struct memory *memory = call->state;
  struct igpu_vram_report *report = call->report;
  if (call->activity->node == IGPU_NODE_SPARED)
    return repeat_vram(call);
  struct igpu_vram vram = {0};
  if (!memory->has_none && fetch(call, &vram) < 0)
    return IGPU_FAILED;
  for (unsigned i = 0; i < vram.count; i++)
    report->total_bytes += vram.regions[i].total_bytes;
  memory->has_none = vram.count == 0;
  if (memory->has_none)
    return igpu_absent(call->error, NO_VRAM);
  if (put_vram(call, &vram) < 0)
    return IGPU_FAILED;
  memory->last = vram;
  memory->last_ns = igpu_now_ns();
  return IGPU_OK;
}

/* For a card that will have suspended by the next read. */
static enum igpu_result remember_vram(const struct igpu_call *call) {
  struct memory *memory = call->state;
  struct igpu_vram vram = {0};
  if (!memory->has_none && fetch(call, &vram) == 0 && vram.count > 0) {
    memory->last = vram;
    memory->last_ns = igpu_now_ns();
  }
  return IGPU_SKIPPED;
}

static enum igpu_result open_vram(const struct igpu_call *call) {
  if (igpu_is_integrated(&call->gpu->device))
    return igpu_absent(call->error, NO_VRAM);
  if (call->gpu->device.render_minor < 0)
    return igpu_absent(call->error, "this GPU has no render node");
  return IGPU_OK;
}

const struct igpu_source igpu_vram_source = {
    .name = "memory",
    .gives = "VRAM",
    .report = IGPU_REPORT_VRAM,
    .state_size = sizeof(struct memory),
    .open = open_vram,
    .look = remember_vram,
    .read = read_vram,
    .wakes = true,
    .read_quietly = repeat_vram,
};
