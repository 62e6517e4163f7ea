#include "cli/rrd/heartbeat.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <unistd.h>

/* How a file starts: RRDtool's stat_head_t and the first ds_def_t, which have
 * the layout of the machine that made the file. */
union parameter {
  unsigned long count;
  double value;
};
struct header {
  char cookie[4], version[5];
  double float_cookie;
  unsigned long source_count, archive_count, step_s;
  union parameter unused[10];
  char source[20], type[20];
  union parameter heartbeat_s;
};
static const double float_cookie = 8.642135E130;

struct search {
  unsigned long wanted_s;
  void (*visit)(void *, const struct igpu_rrd_file *);
  void *context;
};

bool igpu_rrd_loses_values(const struct igpu_conf_outcome *conf,
                           unsigned long heartbeat_s) {
  return (double)heartbeat_s < 1.1 * igpu_seconds(conf->interval_ns);
}

static void tell_errno(const struct search *search, const char *path) {
  if (errno != ENOENT && errno != ENOTDIR)
    search->visit(search->context,
                  &(struct igpu_rrd_file){.path = path, .code = -errno});
}

/* collectd itself complains of a file that is not an RRD file. */
static void search_file(const struct search *search, const char *path,
                        const char *name) {
  if (fnmatch("*.rrd", name, 0) != 0)
    return;
  const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0) {
    tell_errno(search, path);
    return;
  }
  posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM); /* no read-ahead */
  struct header header;
  const bool is_rrd = read(fd, &header, sizeof header) == sizeof header &&
                      memcmp(header.cookie, "RRD", sizeof header.cookie) == 0 &&
                      header.float_cookie == float_cookie &&
                      memchr(header.source, '\0', sizeof header.source);
  close(fd);
  if (is_rrd && header.heartbeat_s.count < search->wanted_s)
    search->visit(search->context,
                  &(struct igpu_rrd_file){path, 0, header.source,
                                          header.heartbeat_s.count,
                                          search->wanted_s});
}

static void search_folder(const struct search *search, const char *folder,
                          void (*each)(const struct search *, const char *path,
                                       const char *name)) {
  DIR *entries = opendir(folder);
  if (!entries) {
    tell_errno(search, folder);
    return;
  }
  char path[PATH_MAX];
  for (const struct dirent *entry; (entry = readdir(entries));)
    if (snprintf(path, sizeof path, "%s/%s", folder, entry->d_name) < PATH_MAX)
      each(search, path, entry->d_name);
  closedir(entries);
}

/* A name such as intel_gpu_top-0 is another plugin's. */
static void search_plugin(const struct search *search, const char *path,
                          const char *name) {
  for (int scope = 0; scope < IGPU_SCOPE_STORED_COUNT; scope++) {
    char pattern[32] = "intel_gpu-*";
    if (scope != IGPU_SCOPE_DEVICE)
      snprintf(pattern, sizeof pattern, "intel_gpu_%s-*",
               igpu_scope_names[scope]);
    if (fnmatch(pattern, name, 0) == 0)
      search_folder(search, path, search_file);
  }
}

void igpu_rrd_visit_short(const struct igpu_conf_outcome *conf,
                          const char *base_dir,
                          void (*visit)(void *, const struct igpu_rrd_file *),
                          void *context) {
  const struct igpu_rrd_settings *rrd = &conf->rrd;
  base_dir = *conf->base_dir ? conf->base_dir : base_dir;
  for (size_t i = 0; i < IGPU_COUNT(rrd->writers); i++) {
    const struct igpu_rrd_writer *writer = &rrd->writers[i];
    if (!writer->is_loaded)
      continue;
    struct search search = {writer->heartbeat_s, visit, context};
    if (igpu_rrd_loses_values(conf, search.wanted_s))
      search.wanted_s =
          (unsigned long)lround(2 * igpu_seconds(conf->interval_ns));
    char host[IGPU_HOST_NAME_SIZE], folder[PATH_MAX];
    igpu_conf_host_name(conf, host);
    const char *data_dir = writer->data_dir;
    const char *above = *data_dir == '/' ? "" : base_dir;
    if (snprintf(folder, sizeof folder, "%s%s%s/%s", above,
                 *above && *data_dir ? "/" : "", data_dir, host) < PATH_MAX)
      search_folder(&search, folder, search_plugin);
  }
}
