#include "counters/guarded.h"

#include "device/driver.h"
#include "device/guard.h"
#include "linux/files.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Only a sampler that is stuck in the kernel takes this long. */
#define LONGEST_END_NS (3 * IGPU_NS_PER_S)
/* For so long after a change, a GPU without a render node is still binding. */
enum { LONGEST_BIND_S = 60 };

struct igpu_guarded {
  struct igpu_device device;
  struct igpu_guard_user *user;
  struct igpu_sampler *sampler; /* under the user's lock; or NULL */
  atomic_uint settled_s; /* when the last change is over, on igpu_now_ns */
};

static unsigned now_s(void) {
  return (unsigned)(igpu_now_ns() / IGPU_NS_PER_S);
}

static void let_go(void *context) {
  struct igpu_guarded *guarded = context;
  guarded->settled_s = now_s() + LONGEST_BIND_S;
  if (guarded->sampler)
    igpu_sampler_shut_down(guarded->sampler, LONGEST_END_NS);
}

/* The new user comes before the old one goes, so that the guard lasts. */
static bool follow_device(struct igpu_guarded **guarded,
                          const struct igpu_device *device) {
  if (*guarded && igpu_device_equal(&(*guarded)->device, device))
    return true;
  struct igpu_guarded *next = calloc(1, sizeof *next);
  if (!next || !(next->user = igpu_guard_user_new(device, let_go, next))) {
    free(next);
    return false;
  }
  next->device = *device;
  next->settled_s = *guarded ? (*guarded)->settled_s : 0;
  igpu_guarded_free(*guarded);
  *guarded = next;
  return true;
}

/* An unbind may also have come and gone since the GPUs were last listed. */
static int arm(const struct igpu_guarded *guarded, struct igpu_error *why) {
  const int code = igpu_guard_arm(guarded->user, why);
  if (code == 0 &&
      igpu_file_exists(NULL, "%s/driver", guarded->device.pci_path) == 0)
    return igpu_fail(why, -EBUSY, "it has no driver now");
  if (code == 0 && guarded->device.render_minor < 0 &&
      now_s() < guarded->settled_s)
    return igpu_fail(why, -EBUSY, "its driver is still starting");
  return code;
}

/* A shortage passes, and must not leave a stream without a guard for good. */
static int refuse(int armed, const struct igpu_error *why,
                  struct igpu_error *error) {
  if (armed == -EBUSY)
    return igpu_fail(
        error, -ESHUTDOWN,
        "the counters stay closed while the GPU may be changed: %s", why->text);
  if (armed == -ENOMEM || armed == -EMFILE || armed == -ENFILE ||
      armed == -EAGAIN)
    return igpu_fail(error, armed, "%s", why->text);
  return 0;
}

int igpu_guarded_start(struct igpu_guarded **guarded,
                       const struct igpu_request *request, int lease,
                       const struct igpu_listener *listener,
                       struct igpu_sampler **sampler,
                       struct igpu_error *warning, struct igpu_error *error) {
  warning->text[0] = '\0';
  if (!follow_device(guarded, request->device))
    return igpu_out_of_memory(error);
  struct igpu_guarded *self = *guarded;
  struct igpu_error why;
  igpu_guard_lock(self->user);
  const int armed = arm(self, &why);
  int code = refuse(armed, &why, error);
  if (code == 0)
    code = igpu_sampler_start(request, lease, listener, sampler, error);
  self->sampler = code == 0 ? *sampler : NULL;
  igpu_guard_unlock(self->user);
  if (code == 0 && armed < 0 && request->mode != IGPU_MODE_LIST &&
      request->device->driver->stream_outlives_unbind)
    igpu_fail(warning, armed, IGPU_UNGUARDED "%s", why.text);
  return code;
}

void igpu_guarded_forget_sampler(struct igpu_guarded *guarded) {
  if (!guarded)
    return;
  igpu_guard_lock(guarded->user);
  guarded->sampler = NULL;
  igpu_guard_unlock(guarded->user);
}

void igpu_guarded_free(struct igpu_guarded *guarded) {
  if (guarded)
    igpu_guard_user_free(guarded->user);
  free(guarded);
}
