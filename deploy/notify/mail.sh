#!/bin/sh
# An example for [enforce] notify: mails each warning and stop to the user whom it is meant for.
#
#   notify = ["/usr/local/share/gpuyard/notify/mail.sh", "example.org"]
#
# The text holds names that users chose. Keep it quoted, and never give it to eval.
set -eu

printf '%s.\n' "$GPUYARD_NOTIFY_TEXT" |
  mail -s "gpuyard on $GPUYARD_NOTIFY_NODE: $GPUYARD_NOTIFY_RULE, $GPUYARD_NOTIFY_ACTION" -- "$GPUYARD_NOTIFY_USER${1:+@$1}"
