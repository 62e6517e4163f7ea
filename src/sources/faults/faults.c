/* Faults and their recovery: a wedged GPU, survivability mode, and signs of
 * hangs and resets. No thread waits for uevents or the kernel's
 * log: they queue until the next read. Only the ioctl that asks whether the GPU
 * is wedged can wake it; that needs the render node. */
#include "device/family.h"
#include "device/render.h"
#include "linux/fd_budget.h"
#include "linux/files.h"
#include "linux/uevent.h"
#include "model/log_once.h"
#include "sources/faults/resets.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* More than the socket holds, yet a storm cannot keep a read for ever. */
enum { MOST_UEVENTS_PER_READ = 4096 };

/* It outlasts a rebind and a system suspend, as the conditions do. */
struct history {
  bool listens;
  int socket;
  struct igpu_logged_fault socket_fault;

  struct igpu_seen_binding binding;
  enum { WEDGE_UNKNOWN, NOT_WEDGED, WEDGED } wedge;
  bool is_announced; /* by a uevent, with no reset since */
  struct igpu_logged_fault probe_fault;
  struct igpu_resets resets;
};

/* This GPU's, since the read before. */
struct uevents {
  unsigned resets;
  struct igpu_uevent wedge; /* WEDGED, if it came after the last unbind */
};

/* Events that overflowed the socket are lost, and those after them are good. */
static int drain(const struct igpu_call *call, struct uevents *uevents) {
  struct history *history = call->lasting;
  if (!history->listens && (history->socket = igpu_uevent_listen()) < 0)
    return history->socket;
  history->listens = true;
  for (unsigned i = 0; i < MOST_UEVENTS_PER_READ; i++) {
    struct igpu_uevent event;
    const int code = igpu_uevent_receive(history->socket, &event);
    if (code < 0 && code != -ENOBUFS && code != -EINTR)
      return code == -EAGAIN ? 0 : code;
    if (code < 0 || strcmp(event.address, call->gpu->device.address) != 0)
      continue;
    if (event.kind == IGPU_UEVENT_RESET)
      uevents->resets++;
    else if (event.kind != IGPU_UEVENT_OTHER)
      uevents->wedge = event;
  }
  return 0;
}

static struct uevents take_uevents(const struct igpu_call *call) {
  struct history *history = call->lasting;
  struct uevents uevents = {0};
  const int code = drain(call, &uevents);
  struct igpu_error error;
  if (code < 0)
    igpu_fail(&error, code,
              "cannot listen to the kernel: %m; some resets and wedged GPUs "
              "will go unnoticed; %s",
              code == -EMFILE ? IGPU_FD_REMEDY
                              : "allow the service AF_NETLINK sockets");
  igpu_log_once(&history->socket_fault, call->sink, "uevents",
                code < 0 ? error.text : NULL);
  return uevents;
}

static int check_survivability(const struct igpu_call *call) {
  const struct igpu_device *device = &call->gpu->device;
  const int holds =
      device->driver->has_survivability
          ? igpu_file_exists(NULL, "%s/survivability_mode", device->pci_path)
          : 0;
  if (holds < 0)
    return igpu_fail(call->error, holds,
                     "cannot look for %s/survivability_mode: %m",
                     device->pci_path);
  igpu_sink_condition(call->sink, IGPU_CONDITION_SURVIVABILITY, holds, "%s",
                      holds ? "the card is in survivability mode and does no "
                              "work; see the kernel log, and flash its firmware"
                            : "the card has left survivability mode");
  igpu_sink_put(call->sink, IGPU_DEVICE, IGPU_SERIES_FAULT, "survivability",
                holds);
  return 0;
}

/* 1 if the GPU is wedged, 0 if not, -EAGAIN if it is not to be asked now.
 *
 * A wedged xe stays awake. Asking an integrated i915 of one GT wakes nothing,
 * but neither can it change in its sleep. While another call is stuck this one
 * might be too, and uevents would go unread when they matter most. */
static int ask_driver(const struct igpu_call *call, bool may_wake,
                      enum igpu_node_use node) {
  const struct history *history = call->lasting;
  const struct igpu_device *device = &call->gpu->device;
  const struct igpu_activity *activity = call->activity;
  const bool refuses = device->driver->wedged_refuses_ioctls;
  if (activity->wedge == IGPU_NOT_WEDGED ||
      (refuses && activity->power == IGPU_POWER_SUSPENDED))
    return 0;
  const bool is_free = !refuses && igpu_is_integrated(device) &&
                       device->gt_count == 1 && history->wedge == WEDGE_UNKNOWN;
  return (may_wake || is_free) && node == IGPU_NODE_FREE &&
                 device->render_minor >= 0
             ? igpu_render_is_wedged(device)
             : -EAGAIN;
}

/* i915 answers for its first GT alone. */
static void probe_wedge(const struct igpu_call *call, bool may_wake,
                        enum igpu_node_use node) {
  struct history *history = call->lasting;
  const struct igpu_device *device = &call->gpu->device;
  const int code = ask_driver(call, may_wake, node);
  if (code == -EAGAIN) {
    if (may_wake && node != IGPU_NODE_FREE && history->wedge == NOT_WEDGED)
      history->wedge = WEDGE_UNKNOWN;
    return;
  }
  const bool is_whole =
      device->driver->wedged_refuses_ioctls || device->gt_count == 1;
  if (history->is_announced && (code < 0 || !is_whole))
    history->wedge = WEDGED;
  else if (code >= 0)
    history->wedge = code ? WEDGED : NOT_WEDGED;
  else
    history->wedge = WEDGE_UNKNOWN;
  history->is_announced &= history->wedge == WEDGED;

  struct igpu_error error;
  if (code < 0)
    igpu_fail(&error, code, "cannot ask %s whether the GPU is wedged: %m%s",
              device->render_path,
              code == -EACCES || code == -EPERM || code == -ENOENT
                  ? "; " IGPU_RENDER_REMEDY
                  : "");
  igpu_log_once(&history->probe_fault, call->sink, "faults",
                code < 0 ? error.text : NULL);
}

/* A wedge comes of a reset, so that is worth waking the GPU and its screen. */
static void check_wedged(const struct igpu_call *call,
                         const struct uevents *uevents, bool may_wake,
                         bool was_reset) {
  struct history *history = call->lasting;
  enum igpu_node_use node = call->activity->node;
  if (was_reset && node == IGPU_NODE_SPARED)
    node = IGPU_NODE_FREE;
  const bool announced = uevents->wedge.kind == IGPU_UEVENT_WEDGED;
  history->is_announced =
      announced || (history->is_announced && !uevents->resets);
  if (announced)
    history->wedge = WEDGED;
  else
    probe_wedge(call, may_wake || was_reset, node);
  if (history->wedge == WEDGE_UNKNOWN)
    return;

  const char *remedy = uevents->wedge.remedy;
  if (!announced || !remedy[0] || strcmp(remedy, "none") == 0)
    remedy = "rebind or bus-reset";
  if (history->wedge == WEDGED)
    igpu_sink_condition(call->sink, IGPU_CONDITION_WEDGED, true,
                        "the GPU is wedged and does no work; see the kernel "
                        "log; remedy: %s",
                        remedy);
  else
    igpu_sink_condition(call->sink, IGPU_CONDITION_WEDGED, false,
                        "the GPU is no longer wedged");
  igpu_sink_put(call->sink, IGPU_DEVICE, IGPU_SERIES_FAULT, "wedged",
                history->wedge == WEDGED);
}

static enum igpu_result check_all(const struct igpu_call *call, bool may_wake) {
  const struct uevents uevents = take_uevents(call);
  struct history *history = call->lasting;
  struct igpu_faults_report *report = call->report;
  const bool was_reset =
      igpu_resets_check(call, &history->resets, uevents.resets);
  check_wedged(call, &uevents, may_wake, was_reset);
  report->is_wedged = history->wedge == WEDGED;
  return igpu_result_of(check_survivability(call));
}

static enum igpu_result read_faults(const struct igpu_call *call) {
  return check_all(call, true);
}

static enum igpu_result read_faults_quietly(const struct igpu_call *call) {
  return check_all(call, false);
}

static enum igpu_result open_faults(const struct igpu_call *call) {
  struct history *history = call->lasting;
  const struct igpu_device *device = &call->gpu->device;
  /* A rebind is the remedy. */
  if (igpu_binding_follow(&history->binding, device)) {
    history->wedge = WEDGE_UNKNOWN;
    history->is_announced = false;
  }
  return IGPU_OK;
}

static void release_history(void *lasting) {
  const struct history *history = lasting;
  if (history->listens)
    close(history->socket);
  igpu_resets_release(&history->resets);
}

const struct igpu_source igpu_faults_source = {
    .name = "sysfs",
    .gives = "faults",
    .phase = IGPU_PHASE_FAULTS,
    .report = IGPU_REPORT_FAULTS,
    .lasting_size = sizeof(struct history),
    .open = open_faults,
    .read = read_faults,
    .wakes = true,
    .read_quietly = read_faults_quietly,
    .release = release_history,
};
