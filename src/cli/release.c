/* release: has collectd let go of GPUs, for a command or for a time. */
#include "device/release.h"
#include "cli/command.h"
#include "cli/gpus.h"
#include "cli/holders.h"
#include "cli/keeper.h"
#include "linux/files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MOST_TARGETS = 2 * IGPU_MAX_GPUS, LONGEST_WAIT_MS = 15000 };

struct targets {
  size_t count;
  char addresses[MOST_TARGETS][IGPU_ADDRESS_SIZE];
  int requests[MOST_TARGETS]; /* or negative */
};

static void add(struct targets *targets, const char *address) {
  for (size_t i = 0; i < targets->count; i++)
    if (strcmp(targets->addresses[i], address) == 0)
      return;
  stpcpy(targets->addresses[targets->count], address);
  targets->requests[targets->count++] = -1;
}

/* An address may be that of any PCI function, whatever its driver: a script
 * need not know which devices of a virtual machine are GPUs, or bound. */
static int choose(const struct igpu_words *wanted, struct targets *targets,
                  struct igpu_error *error) {
  struct igpu_words selectors = {0};
  for (size_t i = 0; i < wanted->count; i++) {
    struct igpu_pci_address pci;
    char address[IGPU_ADDRESS_SIZE] = "";
    if (igpu_pci_address_parse(wanted->items[i], &pci))
      igpu_pci_address_format(&pci, address);
    if (*address &&
        igpu_file_exists(NULL, "/sys/bus/pci/devices/%s", address) == 1)
      add(targets, address);
    else
      selectors.items[selectors.count++] = wanted->items[i];
  }
  if (wanted->count > 0 && selectors.count == 0)
    return 0;
  struct igpu_gpus gpus;
  const int code = igpu_gpus_choose(&gpus, &selectors, error);
  for (size_t i = 0; i < gpus.count; i++)
    add(targets, gpus.items[i].device.address);
  return code == -ENODEV && wanted->count == 0 ? 0 : code;
}

static int await(const char *address, int request, struct igpu_error *error) {
  struct igpu_mark_place places[IGPU_USE_MARKS];
  igpu_use_places(address, places);
  struct igpu_error holder;
  const int code = igpu_holders_await(
      &(struct igpu_holder_wait){.address = address,
                                 .places = places,
                                 .place_count = IGPU_COUNT(places),
                                 .longest_ms = LONGEST_WAIT_MS,
                                 .request = request},
      &holder);
  if (code == 0)
    return 0;
  return igpu_fail(
      error, code,
      "the GPU is still in use: %s. If that is for '" IGPU_PROGRAM " record', "
      "'selftest' or 'watch', end it. If it is for collectd, see its log "
      "for a call that is stuck, and let it see " IGPU_RUN_FOLDER
      " from its start",
      holder.text);
}

static int refuse(const char *address, const struct igpu_error *error) {
  igpu_say("%s: %s", address, error->text);
  return IGPU_EXIT_OWN_FAILURE;
}

static int release(struct targets *targets,
                   const struct igpu_options *options) {
  int *const requests = targets->requests;
  struct igpu_error error;
  for (size_t i = 0; i < targets->count; i++)
    if ((requests[i] = igpu_release_request(targets->addresses[i], &error)) < 0)
      return refuse(targets->addresses[i], &error);
  for (size_t i = 0; i < targets->count; i++)
    if (await(targets->addresses[i], requests[i], &error) < 0)
      return refuse(targets->addresses[i], &error);
  if (options->child)
    return igpu_keeper_run(options->child, requests, targets->count);
  for (size_t i = 0; i < targets->count; i++)
    if (igpu_release_extend(requests[i], options->duration_ns, &error) < 0)
      return refuse(targets->addresses[i], &error);
  return IGPU_EXIT_OK;
}

static int run(const struct igpu_options *options) {
  if (!options->child == !options->duration_ns) {
    igpu_say("give either --for SECONDS, or a COMMAND after --");
    return IGPU_EXIT_USAGE;
  }
  struct targets targets = {0};
  struct igpu_error error;
  if (choose(&options->devices, &targets, &error) < 0) {
    igpu_say("%s", error.text);
    return IGPU_EXIT_OWN_FAILURE;
  }
  const int status = release(&targets, options);
  for (size_t i = 0; i < targets.count; i++)
    if (targets.requests[i] >= 0)
      close(targets.requests[i]);
  return status;
}

const struct igpu_command igpu_release_command = {
    .name = "release",
    .summary = "have collectd let go of a GPU, as for unloading its driver",
    .description = "Waits until collectd holds nothing of the GPU, then runs "
                   "COMMAND and exits with\n"
                   "its status. With --for, it returns at that point instead. "
                   "The plugin resumes by\n"
                   "itself. Needs root.\n\n"
                   "A collectd that runs as root with CAP_SYS_ADMIN lets go by "
                   "itself before an\n"
                   "unbind. Use release for what it cannot notice: unloading "
                   "the driver, unplugging\n"
                   "a GPU, or an unbind from another network namespace. Use it "
                   "for every unbind if\n"
                   "UnguardedEvents is set, or if counters stream without that "
                   "privilege.\n\n"
                   "  " IGPU_PROGRAM " release -- modprobe -r xe\n"
                   "  " IGPU_PROGRAM " release -d 03:00.0 --for 60\n",
    .child = IGPU_MAY_RUN_CHILD,
    .options =
        (const struct igpu_option_use[]){
            {IGPU_OPTION_DEVICE, "only this GPU; may be repeated"},
            {IGPU_OPTION_FOR, "keep it released for this long"},
            {0}},
    .run = run};
