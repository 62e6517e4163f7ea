# Gives configuration.md the shape of a manual page, still as Markdown.
1c\
# NAME\
\
collectd-intel\\_gpu - configuration of collectd's intel\\_gpu plugin\
\
# DESCRIPTION
s/^## (.*)/# \U\1/

# Tables are too wide for a terminal: each row becomes a term and its text.
/^\| (Key|For) \|/d
/^\|---/d
s/^\| (.*) \| (.*) \| (.*) \|$/**\1**\n: \3. Default: \2.\n/
s/^\| (.*) \| (.*) \|$/\1\n: \2.\n/
s/^\*\*`([^`]*)`\*\*/**\1**/

$a\
\
# SEE ALSO\
\
**collectd.conf**(5), **collectd-intel-gpu-setup**(8), **intel-gpu-metrics**(1)
