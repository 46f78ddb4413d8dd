#!/bin/sh
# The database: a POST adds one line to a file on the volume, and every request gets all the lines.
if [ "$REQUEST_METHOD" = POST ]; then
  printf '%s\n' "$(head -c "$CONTENT_LENGTH" | head -c 200 | tr -d '\n')" >> /data/entries && sync /data/entries /data
fi
printf 'Content-Type: text/plain\r\n\r\n'
cat /data/entries 2>/dev/null
