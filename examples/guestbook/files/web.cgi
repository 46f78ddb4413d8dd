#!/bin/sh
# The front: it hands each request to the database, which nobody else may reach.
[ "$REQUEST_METHOD" = POST ] && set -- --post-data "$(head -c "$CONTENT_LENGTH")" || set --
entries=$(timeout 3 wget -qO- "$@" "http://$DATABASE:8080/") || printf 'Status: 503 No database\r\n'
printf 'Content-Type: text/plain\r\n\r\n%s\n' "$entries"
