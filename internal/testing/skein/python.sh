#!/usr/bin/env bash
# Prints the folder of a virtual environment that has requirements.txt. The first run installs it in the
# user's cache folder. It needs Python 3.11 or later, with venv.
set -euo pipefail

requirements=$(dirname "${BASH_SOURCE[0]}")/requirements.txt
digest=$({ python3 --version && cat "$requirements"; } | sha256sum)
folder=${XDG_CACHE_HOME:-$HOME/.cache}/bobbin-test/skein-${digest:0:8}

# An environment cannot be moved into place, so a mark tells a whole one from one that was cut short.
if [[ ! -f $folder/installed ]]; then
  echo "installing Skein and its users in $folder" >&2
  python3 -m venv --clear "$folder"
  # Most of the modules are never imported, so compiling them all would be wasted.
  "$folder/bin/pip" install --quiet --no-compile --requirement "$requirements" >&2
  touch "$folder/installed"
fi
echo "$folder"
