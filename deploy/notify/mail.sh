#!/bin/sh
# An example for [enforce] notify: mails each warning and stop to the user whom it is meant for. It needs `mail`.
#
#   notify = ["/usr/share/gpuyard/notify/mail.sh", "example.org"]
#
# The text holds names that users chose. Keep it quoted, and never give it to eval.
set -eu

set -- mail -s "gpuyard on $GPUYARD_NOTIFY_NODE: $GPUYARD_NOTIFY_RULE, $GPUYARD_NOTIFY_ACTION" -- "$GPUYARD_NOTIFY_USER${1:+@$1}"

# In gpuyard's unit, a mail server can neither write its queue nor use its setuid programs. Its delivery outlasts `mail`.
if [ "$(id -u)" = 0 ] && [ -d /run/systemd/system ] && [ ! -w /var ]; then
  set -- systemd-run --quiet --collect --pipe --property KillMode=process -- "$@"
fi

printf '%s.\n' "$GPUYARD_NOTIFY_TEXT" | "$@"
