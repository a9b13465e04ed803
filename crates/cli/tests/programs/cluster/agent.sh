#!/bin/sh
# Stands in for `ssh beta COMMAND`. As with ssh, the command gets a fresh environment.
while [ "$1" != beta ]; do shift; done
shift
folder=$(dirname "$0")
exec env -i PATH="$PATH" HOME="$HOME" PARLENS_TEST_LAB="$PARLENS_TEST_LAB" \
    nsenter --target "$(cat "$folder/beta.pid")" --net --mount --uts sh -c "$*"
