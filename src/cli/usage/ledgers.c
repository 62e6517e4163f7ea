#include "cli/usage/ledgers.h"

#include "cli/collectd_conf/defaults.h"
#include "cli/collectd_conf/file.h"
#include "cli/command.h"
#include "cli/doctor/running.h"
#include "ledger/schema.h"
#include "linux/files.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

struct search {
  struct igpu_ledger_files *files;
  struct igpu_error *error;
  const char *folder;
};

static int add_file(const struct search *search, const char *path) {
  struct igpu_ledger_files *files = search->files;
  char *copy =
      IGPU_ARRAY_RESERVE(files, files->count + 1) ? strdup(path) : NULL;
  if (!copy)
    return igpu_out_of_memory(search->error);
  files->items[files->count] = (struct igpu_ledger_file){.path = copy};
  return igpu_ledger_file_identify(&files->items[files->count++],
                                   search->error);
}

static int join(char path[PATH_MAX], const char *folder, const char *name,
                struct igpu_error *error) {
  const char *slash = *folder && strchr(folder, '\0')[-1] != '/' ? "/" : "";
  return snprintf(path, PATH_MAX, "%s%s%s", folder, slash, name) < PATH_MAX
             ? 0
             : igpu_cannot_read(error, -ENAMETOOLONG, folder);
}

static int add_folder(struct search search, const char *path);

/* Returns 1 for a failure, to tell it from one of the listing. A link that
 * leads nowhere is one, since it may stand for a host. */
static int add_entry(void *context, const struct dirent *entry) {
  const struct search *search = context;
  char path[PATH_MAX];
  struct stat status;
  const bool is_ledger = fnmatch("*.db", entry->d_name, 0) == 0;
  if (join(path, search->folder, entry->d_name, search->error) < 0)
    return 1;
  if (stat(path, &status) < 0)
    return (errno != ENOENT || entry->d_type == DT_LNK || is_ledger) &&
           igpu_cannot_read(search->error, -errno, path) < 0;
  if (S_ISDIR(status.st_mode))
    return add_folder(*search, path) < 0;
  return is_ledger && add_file(search, path) < 0;
}

static int add_folder(struct search search, const char *path) {
  search.folder = path;
  const int code = igpu_file_list(add_entry, &search, "%s", path);
  return code < 0 ? igpu_cannot_read(search.error, code, path)
         : code   ? -EIO
                  : 0;
}

static int add_named(const struct search *search, const char *path) {
  struct stat status;
  if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
    return add_file(search, path);
  const size_t before = search->files->count;
  const int code = add_folder(*search, path);
  return code == 0 && search->files->count == before
             ? igpu_fail(search->error, -ENOENT,
                         "no file below %s has a name that ends in .db", path)
             : code;
}

static int find_own(const char *given, struct igpu_config *config,
                    char path[PATH_MAX], struct igpu_error *error) {
  struct igpu_collectd_defaults defaults;
  igpu_collectd_defaults_read(&defaults);
  const char *file = given ? given
                     : igpu_running_prefers_export(defaults.config)
                         ? IGPU_EXPORT_CONFIG
                         : defaults.config;
  if (!*file)
    return igpu_fail(
        error, -ENOENT,
        "collectd is not on the PATH, and there is no " IGPU_EXPORT_CONFIG
        "; name a ledger, or give a configuration with --config");
  if (access(file, R_OK) < 0)
    return igpu_cannot_read(error, -errno, file);
  struct igpu_findings findings = {.is_silent = true};
  const struct igpu_conf_outcome conf =
      igpu_conf_read(file, NULL, config, &findings);
  if (conf.is_denied) {
    struct igpu_error what;
    igpu_fail(&what, 0, "all that %s includes", file);
    return igpu_cannot_read(error, -EACCES, what.text);
  }
  if (!config->accounting || !*config->ledger)
    return igpu_fail(
        error, -ENOENT, "%s keeps no ledger; %s, or name a ledger", file,
        !conf.runs           ? "see '" IGPU_PROGRAM " doctor' for why it "
                               "does not load the plugin"
        : config->accounting ? "remove Ledger \"none\" and restart collectd"
                             : "set ClientsBy and Accounting true and restart "
                               "collectd");
  const char *base = *conf.base_dir ? conf.base_dir : defaults.base_dir;
  return join(path, *config->ledger == '/' ? "" : base, config->ledger, error);
}

static int add_own(const struct search *search, const char *given) {
  char path[PATH_MAX] = "";
  struct igpu_config *config = igpu_config_new();
  int code = config ? find_own(given, config, path, search->error)
                    : igpu_out_of_memory(search->error);
  igpu_config_free(config);
  if (code == 0 && (code = add_file(search, path)) == -ENOENT)
    igpu_error_append(search->error, "; collectd makes it once it runs with "
                                     "Accounting true, or logs why it cannot");
  return code;
}

int igpu_ledgers_find(struct igpu_ledger_files *files,
                      const struct igpu_options *options,
                      struct igpu_error *error) {
  const struct search search = {.files = files, .error = error};
  int code = options->files.count ? 0 : add_own(&search, options->config);
  for (size_t i = 0; code == 0 && i < options->files.count; i++)
    code = add_named(&search, options->files.items[i]);
  return code;
}

void igpu_ledgers_tell_of_damage(const struct igpu_ledger_files *files,
                                 struct igpu_range range) {
  for (size_t i = 0; i < files->count; i++)
    for (unsigned number = 1;; number++) {
      char aside[PATH_MAX + 32];
      struct stat status;
      snprintf(aside, sizeof aside, "%s" IGPU_LEDGER_DAMAGED_SUFFIX "%u",
               files->items[i].path, number);
      if (lstat(aside, &status) < 0)
        break;
      if (status.st_mtime >= range.since)
        igpu_say("the sums lack the use in %s, which collectd has set aside; "
                 "salvage its rows, and move it away",
                 aside);
    }
}

void igpu_ledgers_release(struct igpu_ledger_files *files) {
  for (size_t i = 0; i < files->count; i++)
    free(files->items[i].path);
  free(files->items);
}

static int by_id_and_age(const void *left, const void *right) {
  const struct igpu_ledger_file *a = left, *b = right;
  int order = strcmp(a->id, b->id);
  if (!order)
    order = b->is_live - a->is_live;
  if (!order)
    order = (a->written < b->written) - (a->written > b->written);
  return order ? order : strcmp(a->path, b->path);
}

size_t igpu_ledgers_drop_copies(struct igpu_ledger_files *files) {
  IGPU_ARRAY_SORT(files, by_id_and_age);
  const size_t count = files->count;
  files->count = 0;
  for (size_t i = 0; i < count; i++) {
    if (files->count &&
        strcmp(files->items[files->count - 1].id, files->items[i].id) == 0)
      free(files->items[i].path);
    else
      files->items[files->count++] = files->items[i];
  }
  return count - files->count;
}
