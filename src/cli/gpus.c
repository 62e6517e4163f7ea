#include "cli/gpus.h"

#include "base/text.h"
#include "cli/command.h"
#include "device/discovery.h"
#include "device/driver.h"
#include "device/model_name.h"
#include "device/render.h"

#include <errno.h>
#include <string.h>

void igpu_gpus_add(struct igpu_gpus *gpus, unsigned index,
                   const struct igpu_device *device) {
  struct igpu_chosen *gpu = &gpus->items[gpus->count++];
  *gpu = (struct igpu_chosen){.index = index, .device = *device};
  igpu_model_name(device, gpu->name);
  if (!*gpu->name)
    stpcpy(gpu->name, "Intel GPU");
}

/* Adds the word to `unmatched` if it marks none. */
static int mark(const struct igpu_discovery *found, const char *word,
                bool *marked, struct igpu_error *unmatched,
                struct igpu_error *error) {
  struct igpu_selectors selector = {0};
  unsigned index = 0;
  const bool is_index = igpu_text_numbered(word, "", &index);
  const int code =
      is_index ? 0 : igpu_selectors_add_device(&selector, word, error);
  if (code < 0)
    return code;
  bool any = false;
  for (size_t i = 0; i < found->count; i++)
    if (is_index ? index == i
                 : igpu_selectors_match_device(&selector, &found->devices[i]))
      any = marked[i] = true;
  igpu_selectors_release(&selector);
  char quoted[96];
  snprintf(quoted, sizeof quoted, "'%.80s'", word);
  if (!any && !strstr(unmatched->text, quoted))
    igpu_error_append(unmatched, "%s%s", *unmatched->text ? " or " : "",
                      quoted);
  return 0;
}

static int refuse(const struct igpu_discovery *found, const char *unmatched,
                  struct igpu_error *error) {
  igpu_fail(error, -ENOENT, "no GPU matches %s; this machine has", unmatched);
  for (size_t i = 0; i < found->count; i++)
    igpu_error_append(error, "%s %zu (%s)", i ? "," : "", i,
                      found->devices[i].address);
  return -ENOENT;
}

int igpu_gpus_choose(struct igpu_gpus *gpus, const struct igpu_words *wanted,
                     struct igpu_error *error) {
  struct igpu_discovery found = {0};
  gpus->count = 0;
  int code = igpu_discovery_scan(&found, error);
  if (code == 0 && found.count == 0)
    code = igpu_fail(error, -ENODEV,
                     "no Intel GPU is bound to i915 or xe (lspci -k shows the "
                     "driver)");
  bool marked[IGPU_MAX_GPUS] = {false};
  struct igpu_error unmatched = {""};
  for (size_t i = 0; code == 0 && i < wanted->count; i++)
    code = mark(&found, wanted->items[i], marked, &unmatched, error);
  if (code == 0 && *unmatched.text)
    code = refuse(&found, unmatched.text, error);
  for (unsigned i = 0; code == 0 && i < found.count; i++)
    if (wanted->count == 0 || marked[i])
      igpu_gpus_add(gpus, i, &found.devices[i]);
  return code;
}

/* A device cgroup refuses with EPERM, and a container lacks the node. */
enum reach { NOT_GIVEN, DENIED, OPENS };

static enum reach reach_of(const struct igpu_device *device) {
  const int code = igpu_render_access(device);
  if (code == -EPERM || code == -ENOENT)
    return NOT_GIVEN;
  return code == -EACCES ? DENIED : OPENS;
}

/* A user who is denied all nodes keeps them, and is told later how to get in.
 */
int igpu_gpus_choose_own(struct igpu_gpus *gpus,
                         const struct igpu_words *wanted,
                         struct igpu_error *error) {
  const int code = igpu_gpus_choose(gpus, wanted, error);
  if (code < 0)
    return code;
  enum reach reaches[IGPU_MAX_GPUS] = {NOT_GIVEN}, best = NOT_GIVEN;
  for (size_t i = 0; i < gpus->count; i++) {
    reaches[i] = reach_of(&gpus->items[i].device);
    best = IGPU_MAX(best, reaches[i]);
  }
  if (best == NOT_GIVEN)
    return igpu_fail(
        error, -EPERM,
        "%s was not given to this job, service or container%s; ask for a GPU, "
        "as with 'srun --gres=gpu:1' or 'docker run --device /dev/dri'",
        gpus->items[0].device.render_path,
        gpus->count > 1 ? ", nor was another GPU's node" : "");
  size_t kept = 0;
  for (size_t i = 0; i < gpus->count; i++)
    if (reaches[i] == best)
      gpus->items[kept++] = gpus->items[i];
    else
      igpu_say("%s is left out, since %s cannot be opened from here",
               gpus->items[i].device.address,
               gpus->items[i].device.render_path);
  gpus->count = kept;
  return 0;
}

void igpu_chosen_describe(const struct igpu_chosen *gpu, char *text,
                          size_t size) {
  const struct igpu_device *device = &gpu->device;
  snprintf(text, size, "GPU %u  %s  %s  (%04x:%04x, %s)", gpu->index,
           device->address, gpu->name, device->vendor_id, device->device_id,
           device->driver->title);
}

void igpu_chosen_json(const struct igpu_chosen *gpu, struct igpu_json *json) {
  char id[sizeof "8086:e20b"];
  snprintf(id, sizeof id, "%04x:%04x", gpu->device.vendor_id,
           gpu->device.device_id);
  igpu_json_number(json, "index", gpu->index);
  igpu_json_string(json, "address", gpu->device.address);
  igpu_json_string(json, "id", id);
  igpu_json_string(json, "name", gpu->name);
  igpu_json_string(json, "driver", gpu->device.driver->name);
  igpu_json_number(json, "tiles", gpu->device.tile_count);
}

void igpu_chosen_say(void *gpu, const char *sentence) {
  const struct igpu_chosen *chosen = gpu;
  igpu_say("%s: %s", chosen->device.address, sentence);
}
