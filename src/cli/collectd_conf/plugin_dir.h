/* Whether collectd would find a plugin in a folder. */
#ifndef IGPU_CLI_COLLECTD_CONF_PLUGIN_DIR_H
#define IGPU_CLI_COLLECTD_CONF_PLUGIN_DIR_H

#include "base/base.h"

/* 0 if `folder` has the plugin. Else a negative errno: -ENOENT if it has not,
 * and -EINVAL if that is a link or anything else but a regular file. */
int igpu_plugin_dir_search(const char *folder, const char *plugin);

#endif
