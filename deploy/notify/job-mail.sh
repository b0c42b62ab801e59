#!/bin/sh
# An example for a user's [notify]: mails the job's report. It needs `sendmail`, or else curl and a server's URL.
#
#   command = "/usr/share/gpuyard/notify/job-mail.sh ada@example.org"
#   command = "/usr/share/gpuyard/notify/job-mail.sh ada@example.org smtps://mail.example.org"
#
# curl takes a login for that server from ~/.netrc.
set -eu

address=${1:?give the address to mail to}
server=${2-}

# Subject and report are encoded, so that no text of a job's can become a header or end the message.
message() {
  printf 'From: %s\nTo: %s\nDate: %s\nSubject:' "$address" "$address" "$(date -R)"
  if printf %s "$GPUYARD_NOTICE_SUBJECT" | LC_ALL=C grep -q '[^ -~]\|=?'; then
    # An encoded word has at most 75 characters, and must not end inside a letter.
    printf 'gpuyard: %s\n' "$GPUYARD_NOTICE_SUBJECT" | LC_ALL=C.UTF-8 grep -ao '.\{1,11\}' | while IFS= read -r piece; do
      printf ' =?UTF-8?B?%s?=\n' "$(printf %s "$piece" | base64)"
    done
  else
    printf ' gpuyard: %s\n' "$GPUYARD_NOTICE_SUBJECT"
  fi
  printf 'Auto-Submitted: auto-generated\nMIME-Version: 1.0\n'
  printf 'Content-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: base64\n\n'
  base64
}

if [ -z "$server" ]; then
  message | PATH=$PATH:/usr/sbin sendmail -i -- "$address"
else
  message | curl --silent --show-error --max-time 50 --netrc-optional --crlf \
    --mail-from "$address" --mail-rcpt "$address" --upload-file - --url "$server"
fi
