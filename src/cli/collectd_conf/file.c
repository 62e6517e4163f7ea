#include "cli/collectd_conf/file.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wordexp.h>

enum { MAX_INCLUDE_DEPTH = 8 /* collectd's */, MAX_FILE_BYTES = 16 << 20 };

struct reader {
  struct igpu_daemon daemon;
  struct igpu_conf_outcome outcome;
  bool too_deep; /* ends the reading: a loop of files may branch */
};

/* The file that is being read, and how it came to be. */
struct place {
  const char *path;
  const char *filter; /* or NULL */
  unsigned depth;
  bool in_folder;
};

static void find(const struct reader *reader, enum igpu_level level,
                 const struct place *place, size_t line, const char *text) {
  igpu_daemon_find(&reader->daemon, level, place->path, line, text);
}

static void find_errno(struct reader *reader, enum igpu_level level,
                       const struct place *place) {
  reader->outcome.is_denied |= errno == EACCES;
  find(reader, level, place, 0, strerror(errno));
}

static void read_pattern(struct reader *reader, const struct place *from,
                         size_t line, const struct place *pattern);

static void include(struct reader *reader, const struct place *place,
                    const struct igpu_item *item) {
  struct place pattern = {igpu_item_string(item), NULL, place->depth + 1,
                          place->in_folder};
  for (const struct igpu_item *each = item->children; each; each = each->next)
    if (igpu_item_is(each, "Filter") && each->count == 1)
      pattern.filter = igpu_item_string(each);
  if (pattern.path && item->count == 1)
    read_pattern(reader, place, item->line, &pattern);
  else
    find(reader, IGPU_LEVEL_WARNING, place, item->line,
         "collectd ignores this Include; give it one path in quotes");
}

/* Only collectd insists on a newline at the end. */
static int parse_file(const char *path, size_t size, bool is_export,
                      struct igpu_item **items, size_t *line,
                      bool *names_plugin, struct igpu_error *error) {
  FILE *file = fopen(path, "re");
  if (!file)
    return igpu_fail(error, -errno, "cannot read it: %m");
  char *bytes = malloc(size + 1);
  const size_t length = bytes ? fread(bytes, 1, size, file) : 0;
  int code;
  if (!bytes || ferror(file))
    code = igpu_fail(error, -errno, "cannot read it: %m");
  else if (memchr(bytes, '\r', length) && !memchr(bytes, '\n', length))
    code = igpu_fail(error, -EBADMSG,
                     "its lines end in CR alone, which collectd takes for one "
                     "line; save it with LF");
  else {
    bytes[length] = '\n';
    code = igpu_conf_parse(bytes, length + is_export, items, line, error);
  }
  if (bytes) {
    bytes[length] = '\0';
    *names_plugin = strcasestr(bytes, "intel_gpu") != NULL;
  }
  free(bytes);
  fclose(file);
  return code;
}

static void read_file(struct reader *reader, const struct place *place,
                      off_t size) {
  struct igpu_item *items = NULL;
  struct igpu_error error;
  size_t line = 0;
  bool names_plugin = false;
  int code;
  if (place->filter && fnmatch(place->filter, basename(place->path), 0) != 0)
    code = place->in_folder
               ? 0
               : igpu_fail(&error, -EINVAL,
                           "it is included by name but fails the Filter");
  else if (size > MAX_FILE_BYTES)
    code = igpu_fail(&error, -EFBIG, "too large for a configuration");
  else
    code = parse_file(place->path, (size_t)size, reader->daemon.is_export,
                      &items, &line, &names_plugin, &error);
  if (code == -EINVAL)
    igpu_error_append(&error, place->in_folder ? " (collectd skips this file)"
                                               : " (collectd will not start)");
  reader->outcome.is_denied |= code == -EACCES;
  reader->outcome.wants_plugin |= code < 0 && names_plugin;
  const bool is_harmless = code == -EINVAL && place->in_folder && !names_plugin;
  if (code < 0)
    find(reader, is_harmless ? IGPU_LEVEL_WARNING : IGPU_LEVEL_FAILED, place,
         line, error.text);
  for (const struct igpu_item *item = items; item; item = item->next)
    if (igpu_item_is(item, "Include"))
      include(reader, place, item);
    else
      igpu_daemon_apply(&reader->daemon, place->path, item);
  igpu_items_free(items);
}

static int is_visible(const struct dirent *entry) {
  return entry->d_name[0] != '.';
}

static void read_folder(struct reader *reader, const struct place *place) {
  struct dirent **entries = NULL;
  const int count = scandir(place->path, &entries, is_visible, alphasort);
  if (count < 0)
    find_errno(reader, IGPU_LEVEL_FAILED, place);
  for (int i = 0; i < count; i++) {
    char path[PATH_MAX];
    const int length =
        snprintf(path, sizeof path, "%s/%s", place->path, entries[i]->d_name);
    if (length < PATH_MAX)
      read_pattern(reader, place, 0,
                   &(struct place){path, place->filter, place->depth, true});
    free(entries[i]);
  }
  free(entries);
}

static void read_path(struct reader *reader, const struct place *place) {
  const bool is_top = place->depth == 0 && !place->in_folder;
  const enum igpu_level level = is_top ? IGPU_LEVEL_FAILED : IGPU_LEVEL_WARNING;
  struct stat status;
  if (stat(place->path, &status) < 0)
    find_errno(reader, level, place);
  else if (S_ISREG(status.st_mode))
    read_file(reader, place, status.st_size);
  else if (S_ISDIR(status.st_mode))
    read_folder(reader, place);
  else
    find(reader, level, place, 0, "collectd reads only files and folders");
}

static int compare_paths(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

/* collectd expands every path as a shell would, even a folder's entries. */
static void read_pattern(struct reader *reader, const struct place *from,
                         size_t line, const struct place *pattern) {
  wordexp_t words;
  if (reader->too_deep)
    return;
  if (pattern->depth >= MAX_INCLUDE_DEPTH) {
    reader->too_deep = true;
    find(reader, IGPU_LEVEL_FAILED, from, line,
         "Include is nested 8 deep; does a file include itself?");
  } else if (wordexp(pattern->path, &words, WRDE_NOCMD) != 0) {
    find(reader, pattern->in_folder ? IGPU_LEVEL_WARNING : IGPU_LEVEL_FAILED,
         line ? from : pattern, line,
         "collectd cannot expand the path; leave out quotes and | & ; < > ( ) "
         "{ } `");
  } else {
    qsort(words.we_wordv, words.we_wordc, sizeof(char *), compare_paths);
    for (size_t i = 0; i < words.we_wordc; i++) {
      struct place place = *pattern;
      place.path = words.we_wordv[i];
      read_path(reader, &place);
    }
    wordfree(&words);
  }
}

struct igpu_conf_outcome igpu_conf_read(const char *path,
                                        const char *plugin_dir,
                                        struct igpu_config *config,
                                        struct igpu_findings *findings) {
  struct reader reader = {.daemon = {.config = config,
                                     .findings = findings,
                                     .is_export = !plugin_dir}};
  struct igpu_daemon *daemon = &reader.daemon;
  struct igpu_conf_outcome *outcome = &reader.outcome;
  snprintf(daemon->plugin_dir, PATH_MAX, "%s", plugin_dir ? plugin_dir : "");
  const unsigned failed_before = findings->counts[IGPU_LEVEL_FAILED];
  read_path(&reader, &(struct place){.path = path});
  outcome->runs = findings->counts[IGPU_LEVEL_FAILED] == failed_before &&
                  igpu_daemon_start(daemon, path);
  outcome->wants_plugin |= daemon->wants_plugin;
  outcome->interval_ns = (uint64_t)(daemon->interval_s * 1e9);
  outcome->prometheus_port = daemon->prometheus_port;
  stpcpy(outcome->base_dir, daemon->base_dir);
  outcome->host = daemon->host;
  outcome->rrd = daemon->rrd;
  igpu_selectors_release(&daemon->loaded);
  return *outcome;
}

struct igpu_conf_outcome igpu_conf_read_silently(const char *path) {
  struct igpu_conf_outcome outcome = {0};
  struct igpu_config *config = igpu_config_new();
  if (config && *path)
    outcome = igpu_conf_read(path, "", config,
                             &(struct igpu_findings){.is_silent = true});
  igpu_config_free(config);
  return outcome;
}

void igpu_conf_host_name(const struct igpu_conf_outcome *conf,
                         char name[IGPU_HOST_NAME_SIZE]) {
  stpcpy(name, conf->host.name);
  struct addrinfo *found = NULL;
  if (*name || gethostname(name, IGPU_HOST_NAME_SIZE) < 0 ||
      conf->host.skips_fqdn_lookup ||
      getaddrinfo(name, NULL, &(struct addrinfo){.ai_flags = AI_CANONNAME},
                  &found) != 0)
    return;
  if (found->ai_canonname)
    snprintf(name, IGPU_HOST_NAME_SIZE, "%s", found->ai_canonname);
  freeaddrinfo(found);
}
