/* The GPUs that the user means, and their names. */
#ifndef IGPU_CLI_GPUS_H
#define IGPU_CLI_GPUS_H

#include "cli/options.h"
#include "cli/ui/json.h"

struct igpu_chosen {
  unsigned index; /* among all of the machine's, in order of address */
  struct igpu_device device;
  char name[IGPU_NAME_SIZE]; /* the model's, else "Intel GPU" */
  bool is_streamed;          /* the command has a sampler of its own on it */
};

struct igpu_gpus {
  size_t count;
  struct igpu_chosen items[IGPU_MAX_GPUS];
};

/* Wakes none. All GPUs if `wanted` is empty. -ENODEV if there is none, -ENOENT
 * if one of the words matches none. */
int igpu_gpus_choose(struct igpu_gpus *gpus, const struct igpu_words *wanted,
                     struct igpu_error *error);

/* The same, for a command that needs the GPUs' counters. Those that
 * were not given to this job or container are left out, with a line for each.
 * -EPERM if that leaves none. */
int igpu_gpus_choose_own(struct igpu_gpus *gpus,
                         const struct igpu_words *wanted,
                         struct igpu_error *error);

/* There must be room. */
void igpu_gpus_add(struct igpu_gpus *gpus, unsigned index,
                   const struct igpu_device *device);

void igpu_chosen_describe(const struct igpu_chosen *gpu, char *text,
                          size_t size);

/* Writes the members that say which GPU an object is about. */
void igpu_chosen_json(const struct igpu_chosen *gpu, struct igpu_json *json);

/* For an igpu_teller: says the sentence after the address of an igpu_chosen. */
void igpu_chosen_say(void *gpu, const char *sentence);

#endif
