#!/bin/sh
# An example for a user's [notify]: posts {"text": …} to a chat's incoming webhook, such as Slack's. It needs curl.
#
#   command = "/usr/share/gpuyard/notify/job-webhook.sh ~/.config/gpuyard/webhook-url"
#
# The webhook's URL is a secret, so it is in a file: everybody on the machine can read a command line.
set -eu

url=$(cat -- "${1:?give the file that has the URL of the webhook}")

# A link can hold two secrets: the owner's key to the job's files and functions, and a personal daemon's key to all its
# pages. A channel gets neither.
link=$(printf %s "$GPUYARD_NOTICE_URL" | sed -E 's/&(owner|key)=[^&#]*//g; s/\?(owner|key)=[^&#]*&/?/; s/\?(owner|key)=[^&#]*//')

# A subject has no control codes, so JSON needs only \ and " escaped. A chat would read <!channel> as a mention.
text=$(printf '%s %s' "$(printf %s "$GPUYARD_NOTICE_SUBJECT" | sed 's/&/\&amp;/g; s/</\&lt;/g; s/>/\&gt;/g')" "$link" |
  sed 's/[\\"]/\\&/g')

printf '{"text": "%s"}' "$text" | curl --silent --show-error --fail --max-time 50 --output /dev/null \
  --header 'Content-Type: application/json' --data-binary @- --config /dev/fd/3 3<<END
url = "$url"
END
