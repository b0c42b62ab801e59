#!/bin/sh
# An example for a user's [notify]: posts {"text": …} to a chat's incoming webhook, such as Slack's. It needs curl.
#
#   command = "/usr/share/gpuyard/notify/job-webhook.sh ~/.config/gpuyard/webhook-url"
#
# The webhook's URL is a secret, so it is in a file: everybody on the machine can read a command line.
set -eu

url=$(cat -- "${1:?give the file that has the URL of the webhook}")

# The owner's key in a link shows the job's files and functions, which a channel need not see.
link=$(printf %s "$GPUYARD_NOTICE_URL" | sed 's/[?&]owner=[^&#]*//')

# A subject has no control codes, so JSON needs only \ and " escaped. A chat would read <!channel> as a mention.
text=$(printf '%s %s' "$(printf %s "$GPUYARD_NOTICE_SUBJECT" | sed 's/&/\&amp;/g; s/</\&lt;/g; s/>/\&gt;/g')" "$link" |
  sed 's/[\\"]/\\&/g')

printf '{"text": "%s"}' "$text" | curl --silent --show-error --fail --max-time 50 --output /dev/null \
  --header 'Content-Type: application/json' --data-binary @- --config /dev/fd/3 3<<END
url = "$url"
END
